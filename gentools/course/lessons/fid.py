"""The exercises of `07_fid`."""

import torch
from torch import Generator, Tensor

from gentools.course.exercise import Exercise
from gentools.course.inputs import between


def frechet_1d(mean_a: Tensor, variance_a: Tensor, mean_b: Tensor, variance_b: Tensor) -> Tensor:
    return (mean_a - mean_b) ** 2 + (variance_a.sqrt() - variance_b.sqrt()) ** 2


def frechet(mean_a: Tensor, cov_a: Tensor, mean_b: Tensor, cov_b: Tensor) -> Tensor:
    overlap: Tensor = torch.linalg.eigvals(cov_a @ cov_b).sqrt().real.sum()
    return ((mean_a - mean_b) ** 2).sum() + cov_a.trace() + cov_b.trace() - 2 * overlap


def precision(distances: Tensor, reach: Tensor) -> Tensor:
    return (distances <= reach).any(dim=1).float().mean()


def _gaussian(g: Generator) -> tuple[Tensor, Tensor]:
    factor = between(0.1, 1.5, g, 3, 3).double()
    return between(-1, 1, g, 3).double(), factor @ factor.T + between(0.1, 3, g, 3).diag()


def _with_overlap(overlap: Tensor, a: Tensor, p: Tensor, b: Tensor, q: Tensor) -> Tensor:
    return ((a - b) ** 2).sum() + p.trace() + q.trace() - 2 * overlap


def _root(matrix: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    root: Tensor = vectors * values.sqrt() @ vectors.T
    return root


EXERCISES = [
    Exercise(
        frechet_1d,
        inputs=lambda g: (*between(0.2, 0.8, g, 2), *between(2, 5, g, 2)),
        mistakes={
            "This compares the variances. Compare the standard deviations, their square roots.": (
                lambda a, p, b, q: (a - b) ** 2 + (p - q) ** 2
            ),
            "This is the distance proper. By custom the score is its square, with no final root.": (
                lambda a, p, b, q: frechet_1d(a, p, b, q).sqrt()
            ),
            "The difference between the means is not squared.": (
                lambda a, p, b, q: (a - b).abs() + (p.sqrt() - q.sqrt()) ** 2
            ),
            "The cross term has lost its 2: (s - t)**2 is s**2 + t**2 - 2 * s * t.": (
                lambda a, p, b, q: (a - b) ** 2 + p + q - (p * q).sqrt()
            ),
        },
        hints=[
            "There are two squared differences: one for position, and one for spread.",
            "You are given variances, but the spread in the formula is the standard deviation.",
        ],
    ),
    Exercise(
        frechet,
        inputs=lambda g: (*_gaussian(g), *_gaussian(g)),
        mistakes={
            "This takes the root of each entry. Take the roots of the product's eigenvalues.": (
                lambda a, p, b, q: _with_overlap((p @ q).sqrt().trace(), a, p, b, q)
            ),
            "This multiplies entry by entry, and so ignores all correlation. Use @.": (
                lambda a, p, b, q: _with_overlap((p * q).sqrt().trace(), a, p, b, q)
            ),
            "This takes the root after adding up the eigenvalues. Take each one's root first.": (
                lambda a, p, b, q: _with_overlap((p @ q).trace().sqrt(), a, p, b, q)
            ),
            "A product of roots is not the root of the product, unless the matrices commute.": (
                lambda a, p, b, q: _with_overlap((_root(p) @ _root(q)).trace(), a, p, b, q)
            ),
            "The last term has lost its 2.": (
                lambda a, p, b, q: (frechet(a, p, b, q) + _with_overlap(0 * a[0], a, p, b, q)) / 2
            ),
            "The distance between the means is not squared.": (
                lambda a, p, b, q: frechet(a, p, a, q) + (a - b).norm()
            ),
        },
        hints=[
            "torch.linalg.eigvals(cov_a @ cov_b) gives the eigenvalues, as complex numbers.",
            "Take .sqrt().real.sum() of them. The other terms need .trace() and .sum().",
        ],
    ),
    Exercise(
        precision,
        inputs=lambda g: (between(0, 1, g, 40, 12), between(0, 0.1, g, 12)),
        mistakes={
            "This is the share of real points with a sample nearby. Ask it of the samples.": (
                lambda d, reach: (d <= reach).any(0).float().mean()
            ),
            "This is the share of all pairs that are close. One close real picture is enough.": (
                lambda d, reach: (d <= reach).float().mean()
            ),
            "This asks a sample to be near every real picture. Use any, not all.": (
                lambda d, reach: (d <= reach).all(1).float().mean()
            ),
            "This counts the samples. Divide by how many there are.": (
                lambda d, reach: (d <= reach).any(1).sum()
            ),
        },
        hints=[
            "distances <= reach says, for each pair, whether the sample is within reach.",
            "Each row is a sample: take .any(dim=1), then .float().mean().",
        ],
    ),
]
