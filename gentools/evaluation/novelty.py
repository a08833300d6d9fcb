"""Whether samples are copies, inventions that keep recurring, or new (Pham et al. 2025)."""

from typing import NamedTuple

import torch
from torch import Tensor

from gentools.data import Dataset, to_uint8
from gentools.evaluation.nearest import nearest_real

KINDS = ("memorised", "spurious", "new")


class Novelty(NamedTuple):
    """For each sample, the distance in grey levels to the nearest picture of two sets."""

    to_training: Tensor
    to_sample: Tensor  # not counting the sample itself

    def kinds(self, near: float) -> dict[str, Tensor]:
        """A mask for each of `KINDS`. Every sample is in exactly one."""
        memorised = self.to_training < near
        spurious = ~memorised & (self.to_sample < near)
        return dict(zip(KINDS, (memorised, spurious, ~memorised & ~spurious), strict=True))

    def fractions(self, near: float) -> dict[str, float]:
        return {kind: mask.double().mean().item() for kind, mask in self.kinds(near).items()}


def novelty(samples: Tensor, training: Dataset) -> tuple[Novelty, Tensor]:
    """The distances, and each sample with its two neighbours: (n, 3, channel, height, width)."""
    if len(samples) < 2:
        raise ValueError("finding a sample's nearest other sample needs at least 2 of them")
    pixels = to_uint8(samples)
    to_training, original = nearest_real(pixels, training)
    to_sample, twin = nearest_real(pixels, Dataset(pixels), excluding=torch.arange(len(pixels)))
    neighbours = torch.stack([pixels, training.items[original], pixels[twin]], dim=1)
    return Novelty(to_training, to_sample), neighbours
