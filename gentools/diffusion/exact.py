"""Data so simple that the best possible denoiser is a formula, and needs no training."""

import torch
from torch import Tensor

from gentools.diffusion.conditions import ANY_CLASS, Condition, named
from gentools.diffusion.denoisers import Denoiser
from gentools.diffusion.schedules import Schedule


class GaussianMixture(Denoiser):
    """The exact denoiser of round Gaussians with these `means`, which are (components, ...).

    `std` is one number or one per component. `weights` are their relative probabilities, equal
    by default. `labels` puts each component in a class; by default each is a class of its own.
    """

    def __init__(
        self,
        schedule: Schedule,
        means: Tensor,
        std: Tensor | float,
        weights: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> None:
        self.schedule = schedule
        self.means = means
        self.std = torch.as_tensor(std, dtype=means.dtype)
        self.weights = torch.ones(len(means)) if weights is None else weights
        self.labels = torch.arange(len(means)) if labels is None else labels
        if not means.is_floating_point():
            raise ValueError(f"expected floats, such as pictures in [-1, 1], not {means.dtype}")
        if not len(means) == len(self.weights) == len(self.labels):
            raise ValueError(f"{len(means)} components need as many weights and labels")

    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        flat = x.flatten(1)  # (batch, d)
        means = self.means.to(x).flatten(1)  # (components, d)
        std = self.std.to(x)
        alpha, sigma = self._alpha_sigma(flat, t)

        # With noise added, component k is the Gaussian N(alpha * mean_k, variance_k).
        variance = (alpha * std) ** 2 + sigma**2
        squared_distance = (
            flat.square().sum(1, keepdim=True)
            - 2 * alpha * flat @ means.T
            + alpha**2 * means.square().sum(1)
        )
        log_density = -(squared_distance / variance + flat.shape[1] * variance.log()) / 2

        # Bayes' rule says how likely each component is to have made x: (batch, components).
        chance = (log_density + self._log_prior(named(label).get("label"), x)).softmax(dim=1)

        # Had component k made it, x0 = (alpha * std**2 * x + sigma**2 * mean_k) / variance_k and
        # eps = sigma * (x - alpha * mean_k) / variance_k. Average both over k.
        w = chance / variance
        x0 = alpha * (w * std**2).sum(1, keepdim=True) * flat + sigma**2 * w @ means
        eps = sigma * (w.sum(1, keepdim=True) * flat - alpha * w @ means)
        return x0.view(x.shape), eps.view(x.shape)

    def _log_prior(self, label: Tensor | None, x: Tensor) -> Tensor:
        weights = self.weights.to(x)
        if label is not None:
            allowed = (label[:, None] == self.labels.to(x.device)) | (label[:, None] == ANY_CLASS)
            if not allowed.any(dim=1).all():
                raise ValueError(f"labels must be among {self.labels.unique().tolist()}")
            weights = weights * allowed
        return weights.log()


class TrainingSet(GaussianMixture):
    """The exact denoiser of a finite set: no network can beat its loss, and it can only copy."""

    def __init__(self, schedule: Schedule, items: Tensor, labels: Tensor | None = None) -> None:
        super().__init__(schedule, items, std=0.0, labels=labels)
