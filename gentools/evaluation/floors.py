"""The Frechet distance of real pictures from the other real pictures, which is never 0."""

import warnings
from collections.abc import Callable
from statistics import fmean

import torch
from torch import Tensor

from gentools.evaluation.metrics import frechet_distance


def floor(features: Tensor, n: int) -> float:
    """For `n` real pictures drawn at random."""
    return _mean_distance(features, lambda seed: set_aside(len(features), n, seed))


def matched_floor(features: Tensor, labels: Tensor | None, asked: Tensor | None) -> float | None:
    """For real pictures of just the classes `asked` for, if those are at most half of each class.

    A random draw holds its classes unevenly, which adds to its distance. Samples that were asked
    for evenly are spared that, so this is the harder mark for them to reach.
    """
    if labels is None or asked is None:
        return None
    classes, counts = asked.unique(return_counts=True)
    members = [(labels == label).nonzero()[:, 0] for label in classes]
    if any(2 * count > len(rows) for rows, count in zip(members, counts, strict=True)):
        return None

    def matching(seed: int) -> Tensor:
        mask = torch.zeros(len(labels), dtype=torch.bool)
        for rows, count in zip(members, counts, strict=True):
            mask[rows] = set_aside(len(rows), int(count), seed)
        return mask

    return _mean_distance(features, matching)


def set_aside(total: int, n: int, seed: int) -> Tensor:
    """A mask that picks `n` of `total` items."""
    return torch.randperm(total, generator=torch.Generator().manual_seed(seed)) < n


def _mean_distance(features: Tensor, draw: Callable[[int], Tensor]) -> float:
    draws = 10 if features.shape[1] <= 128 else 1  # one draw is noisy, but wide features are slow
    with warnings.catch_warnings(action="ignore"):  # the samples have had any warning already
        masks = map(draw, range(draws))
        return fmean(frechet_distance(features[mask], features[~mask]) for mask in masks)
