"""Nearest neighbours in pixel space, which show whether samples are copies or new."""

from typing import NamedTuple

import torch
from torch import Tensor

from gentools.data import Dataset, to_float, to_uint8

# The three kinds of sample of Pham et al. (2025). A spurious sample is not in the training set,
# but the model generates it again and again.
KINDS = ("memorised", "spurious", "new")

SEARCH_BATCH_SIZE = 4096


def nearest_real(
    images: Tensor, real: Dataset, *, excluding: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the distance from each picture to the nearest picture of `real`, and its index.

    The distance is the root-mean-square difference in grey levels, from 0 to 255, so a copy is
    at distance 0. `excluding` gives one index for each picture, which that picture may not
    match. Use it for pictures that are themselves in `real`.
    """
    if real.kind != "pictures" or images.shape[1:] != real.shape:
        shape = tuple(images.shape[1:])
        raise ValueError(f"pictures of shape {shape} cannot be compared with {real}")
    pixels = to_uint8(images)
    queries = to_float(pixels).flatten(1)

    best_distance = torch.full((len(queries),), torch.inf)
    best_index = torch.zeros(len(queries), dtype=torch.long)
    start = 0
    for part in real.parts():
        for batch in part.split(SEARCH_BATCH_SIZE):
            distances = torch.cdist(queries, to_float(batch).flatten(1))
            if excluding is not None:
                indices = torch.arange(start, start + len(batch))
                distances[excluding[:, None] == indices] = torch.inf
            distance, index = distances.min(dim=1)
            best_index = torch.where(distance < best_distance, start + index, best_index)
            best_distance = torch.minimum(distance, best_distance)
            start += len(batch)

    # `cdist` is fast but inexact near 0, so the distance to each neighbour is computed again.
    difference = pixels.float() - real.items[best_index].float()
    return difference.flatten(1).square().mean(dim=1).sqrt(), best_index


class Novelty(NamedTuple):
    """For each sample, the distances in grey levels to two nearest neighbours."""

    to_training: Tensor  # To the nearest picture of the training set.
    to_sample: Tensor  # To the nearest other sample.

    def kinds(self, near: float) -> dict[str, Tensor]:
        """Return a mask for each of the `KINDS`. Two pictures closer than `near` are the same."""
        memorised = self.to_training < near
        spurious = ~memorised & (self.to_sample < near)
        new = ~memorised & ~spurious
        return dict(zip(KINDS, (memorised, spurious, new), strict=True))

    def fractions(self, near: float) -> dict[str, float]:
        """Return the fraction of the samples that is of each of the `KINDS`."""
        return {kind: mask.double().mean().item() for kind, mask in self.kinds(near).items()}


def novelty(samples: Tensor, training: Dataset) -> tuple[Novelty, Tensor]:
    """Find each sample's nearest picture in the `training` set, and its nearest other sample.

    Returns their distances, and the pictures themselves with shape (n, 3, channel, height,
    width): each sample, its nearest training picture, and its nearest other sample.
    """
    if len(samples) < 2:
        raise ValueError("finding a sample's nearest other sample needs at least 2 of them")
    pixels = to_uint8(samples)
    to_training, training_index = nearest_real(pixels, training)
    own_index = torch.arange(len(pixels))
    to_sample, sample_index = nearest_real(pixels, Dataset(pixels), excluding=own_index)
    neighbours = torch.stack([pixels, training.items[training_index], pixels[sample_index]], dim=1)
    return Novelty(to_training, to_sample), neighbours
