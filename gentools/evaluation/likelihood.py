"""Bits per dimension: the cost of storing real pictures with a model that has an exact density."""

import math

import torch
from torch import Tensor
from torch.distributions import Normal

from gentools._seeds import seeded
from gentools.data import Dataset
from gentools.data.subsets import shuffled_rows
from gentools.evaluation.report import BitsPerDimension
from gentools.objectives.tarflow import GREY_LEVEL
from gentools.training import Model

MOST_PICTURES = 1000
BATCH_SIZE = 50


@torch.no_grad()
def bits_per_dimension(model: Model, real: Dataset) -> BitsPerDimension | None:
    """Return the model's bits per dimension on up to 1,000 `real` pictures, with a baseline.

    The result is None unless the model's objective has a method `log_prob(y, label)`. The model
    is not given the classes of the pictures.

    Grey levels are discrete, so uniform noise as wide as one level is added to each value
    (dequantisation). The result is an upper bound on the cost of the levels (Theis et al. 2016).
    """
    log_prob = getattr(model.objective, "log_prob", None)
    if log_prob is None:
        return None

    x, _ = real[shuffled_rows(real, seed=0)[:MOST_PICTURES]]
    with seeded(0, x.device):
        y = x + GREY_LEVEL * (torch.rand_like(x) - 0.5)

    def unconditional_log_prob(batch: Tensor) -> Tensor:
        if model.guidable or not model.classes:
            return torch.as_tensor(log_prob(batch, None))
        # This model always needs a class, so average its density over all of them.
        by_class = []
        for label in model.classes:
            labels = torch.full((len(batch),), label, device=batch.device)
            by_class.append(log_prob(batch, labels))
        return torch.stack(by_class).logsumexp(dim=0) - math.log(len(by_class))

    def in_bits(log_density: Tensor) -> float:
        nats_per_value = -log_density.mean().item() / y[0].numel()
        return nats_per_value / math.log(2) - math.log2(GREY_LEVEL)

    device = next(model.objective.parameters()).device
    of_model = torch.cat([unconditional_log_prob(part.to(device)) for part in y.split(BATCH_SIZE)])
    gaussian = Normal(y.mean(dim=0), y.std(dim=0))
    of_gaussian = gaussian.log_prob(y).flatten(1).sum(dim=1)
    return BitsPerDimension(model=in_bits(of_model), gaussian=in_bits(of_gaussian), n=len(y))
