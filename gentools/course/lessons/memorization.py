"""The exercises of `10_memorization`."""

import torch
from torch import Generator, Tensor

from gentools.course.exercise import Exercise
from gentools.course.inputs import between


def energy(x: Tensor, points: Tensor, sigma: Tensor) -> Tensor:
    squared = ((x - points) ** 2).sum(dim=1)
    return -(sigma**2) * torch.logsumexp(-squared / (2 * sigma**2), dim=0)


def nearest_other(distances: Tensor) -> Tensor:
    itself = torch.eye(len(distances), dtype=torch.bool)
    return distances.masked_fill(itself, torch.inf).min(dim=1).values


def is_spurious(to_training: Tensor, to_sample: Tensor, near: Tensor) -> Tensor:
    return (to_training >= near) & (to_sample < near)


def _table_with_a_twin(g: Generator) -> tuple[Tensor]:
    points = between(-1, 1, g, 5, 2)
    points = torch.cat([points, points[:1]])
    return ((points[:, None] - points).norm(dim=2),)


def _all_four_cases(g: Generator) -> tuple[Tensor, ...]:
    cases = torch.randperm(12, generator=g)
    far = torch.stack([cases % 2, cases // 2 % 2])
    return *(between(5, 15, g, 2, 12) + 20 * far), between(18, 22, g)


EXERCISES = [
    Exercise(
        energy,
        inputs=lambda g: (between(-1, 1, g, 2), between(-1, 1, g, 5, 2), between(0.5, 0.8, g)),
        mistakes={
            "The sign is wrong: the energy is low where the density is high.": (
                lambda x, points, s: -energy(x, points, s)
            ),
            "This is minus the log of the sum. The factor sigma**2 is missing.": (
                lambda x, points, s: energy(x, points, s) / s**2
            ),
            "This sums the logarithms, which makes one well. Sum first, and then take the log.": (
                lambda x, points, s: (x - points).square().sum() / 2
            ),
            "The 2 under the squared distance is missing.": (
                lambda x, points, s: 2 * energy(x, points, s / 2**0.5)
            ),
        },
        hints=[
            "First find the squared distance to each point, by summing over dim=1.",
            "torch.logsumexp takes the log of a sum of exponentials without overflow.",
        ],
    ),
    Exercise(
        nearest_other,
        inputs=_table_with_a_twin,
        mistakes={
            "Every sample finds itself, at distance 0. Rule out the diagonal.": (
                lambda d: d.min(dim=1).values
            ),
            "This rules out every 0, and so misses exact twins. Rule out only the diagonal.": (
                lambda d: d.masked_fill(d == 0, torch.inf).min(dim=1).values
            ),
            "This is one number for the whole set. Give one for each sample.": (
                lambda d: nearest_other(d).min()
            ),
        },
        hints=[
            "The smallest entry of each row is on the diagonal, and is of no interest.",
            "Set the diagonal to infinity, or take the second smallest with kthvalue.",
        ],
    ),
    Exercise(
        is_spurious,
        inputs=_all_four_cases,
        mistakes={
            "Copies of one training picture are near each other too. Leave those out.": (
                lambda train, sample, near: sample < near
            ),
            "These are the new samples, which are near nothing.": (
                lambda train, sample, near: (train >= near) & (sample >= near)
            ),
            "This takes all that are not memorised, the new ones among them.": (
                lambda train, sample, near: train >= near
            ),
            "Either condition is enough here. Both must hold.": (
                lambda train, sample, near: (train >= near) | (sample < near)
            ),
        },
        hints=[
            "It is far from the training set, and near another sample.",
            "Join two comparisons with &, each in brackets.",
        ],
    ),
]
