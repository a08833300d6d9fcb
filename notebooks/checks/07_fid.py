"""The checks of `07_fid.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor

from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import in_turn, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["frechet_1d", "frechet", "precision"]


def _gaussian(g: Generator) -> tuple[Tensor, Tensor]:
    d, size = in_turn(g, (3, 1), (2, 5), (8, 1), (5, 0.1), (4, 1), (12, 1))
    factor = uniform(-1, 1.5, g, d, d).double()
    covariance = factor @ factor.T + uniform(0.1, 3, g, d).diag()
    return size * uniform(-1, 1, g, d).double(), size**2 * covariance


def _two_on_a_line(g: Generator) -> tuple[Tensor, ...]:
    """Either may be the wider, and either may lie to the left."""
    narrow, wide = uniform(0.2, 0.8, g), uniform(2, 5, g)
    size, mean = in_turn(g, 1, 0.1, 10), in_turn(g, 0.2, -1, 2) * uniform(0.9, 1.1, g)
    p, q = in_turn(g, (narrow, wide), (wide, narrow))
    other = mean + in_turn(g, -1, 1, 1) * uniform(0.5, 0.8, g)
    return size * mean, size**2 * p, size * other, size**2 * q


def _within_reach_or_not(g: Generator) -> tuple[Tensor, Tensor]:
    """About half of the samples are inside a ball, and the balls differ widely in size."""
    (samples, real), size = in_turn(g, (40, 12), (25, 25), (11, 30)), in_turn(g, 1, 50)
    distances, reach = uniform(0, 1, g, samples, real), uniform(0, 1, g, real) ** 2 * 2 / real
    distances[:3, 0] = 0  # copies of a real point
    return size * real * distances, size * real * reach


def _with_overlap(overlap: Tensor, a: Tensor, p: Tensor, b: Tensor, q: Tensor) -> Tensor:
    return ((a - b) ** 2).sum() + p.trace() + q.trace() - 2 * overlap


def _root(matrix: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    root: Tensor = vectors * values.sqrt() @ vectors.T
    return root


Embed = Callable[[Tensor], Tensor]


def _embed(pixels: Tensor) -> Tensor:
    if pixels.dtype != torch.uint8 or len(pixels) > 100:
        raise ValueError(f"embed takes up to 100 uint8 pictures, not {len(pixels)} {pixels.dtype}")
    return (pixels.flatten(1) / 40).cumsum(dim=1)


def _pictures(g: Generator) -> tuple[Any, ...]:
    """No sample lies halfway between two grey levels, and some lie outside [-1, 1]."""
    n, more = in_turn(g, (9, 30), (130, 270), (20, 41))
    levels = torch.randint(-40, 200, (n, 1, 1, 3), generator=g) - 0.3
    return levels / 127.5 - 1, torch.randint(256, (more, 1, 1, 3), generator=g).byte(), _embed


def _clouds(g: Generator) -> tuple[Tensor, Tensor]:
    n, m, d = in_turn(g, (14, 22, 2), (25, 9, 3), (20, 20, 2))
    return 0.5 + 1.6 * torch.randn(n, d, generator=g), torch.randn(m, d, generator=g)


def _halves(answer: Answer, n: int) -> tuple[Tensor, Tensor]:
    return answer(torch.arange(n))


def _apart(answer: Answer, n: int) -> bool:
    a, b = _halves(answer, n)
    return len(a) == len(b) == n // 2 == len(torch.cat([a, b]).unique()) / 2


def _alike(answer: Answer, n: int) -> bool:
    a, b = (each.double() for each in _halves(answer, n))
    return bool(abs(a.mean() - b.mean()) < n / 8)


EXERCISES = [
    Exercise(
        solved.frechet_1d,
        inputs=_two_on_a_line,
        mistakes={
            "This compares the variances. Compare the standard deviations, their square roots.": (
                lambda a, p, b, q: (a - b) ** 2 + (p - q) ** 2
            ),
            "This is the distance proper. By custom the score is its square, with no final root.": (
                lambda a, p, b, q: solved.frechet_1d(a, p, b, q).sqrt()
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
        solved.frechet,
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
                lambda a, p, b, q: (
                    (solved.frechet(a, p, b, q) + _with_overlap(0 * a[0], a, p, b, q)) / 2
                )
            ),
            "The distance between the means is not squared.": (
                lambda a, p, b, q: solved.frechet(a, p, a, q) + (a - b).norm()
            ),
        },
        hints=[
            "torch.linalg.eigvals(cov_a @ cov_b) gives the eigenvalues, as complex numbers.",
            "Take .sqrt().real.sum() of them. The other terms need .trace() and .sum().",
        ],
    ),
    Exercise(
        solved.fid_with_floor,
        inputs=_pictures,
        cases=3,
        parts=[
            Part("the distance", lambda answer, *inputs: answer(*inputs)[0], weight=2),
            Part("the floor", lambda answer, *inputs: answer(*inputs)[1]),
        ],
        mistakes=mutations(
            solved.fid_with_floor,
            {
                "Samples outside [-1, 1] wrap round. Clamp them.": (".clamp(-1, 1)", ""),
                "The cast to bytes drops the fraction. Round first.": (".round()", ""),
                "The covariance divides by n. FID divides by n - 1.": (") - 1)", "))"),
                "The pictures that were set aside are in the reference too, which makes the floor "
                "too low.": ("gaussian(rest)", "gaussian(real)"),
            },
        ),
        hints=[
            "You need a mean and a covariance three times, so write a helper inside the function.",
            "pixels.split(100) gives the batches. features.T.cov() is the covariance.",
            "With n samples, real[:n] play a perfect model, and real[n:] are the reference.",
        ],
    ),
    Exercise(
        solved.mended_halves,
        inputs=lambda g: [in_turn(g, 2000, 1501)],
        cases=2,
        parts=[
            Part("gives two separate sets of n // 2", _apart),
            Part("that are alike", _alike, weight=2),
        ],
        mistakes=mutations(
            solved.mended_halves,
            {
                "This is the colleague's fault still. Look at the pictures in each half.": (
                    "randperm",
                    "arange",
                ),
                "Some pictures are in both halves. Draw without replacement.": (
                    "randperm(len(pictures))",
                    "randint(len(pictures), (len(pictures),))",
                ),
            },
        ),
        hints=["In what order does a folder of classes list its files?", "Shuffle first."],
    ),
    Exercise(
        solved.kid_of,
        inputs=_clouds,
        cases=3,
        mistakes=mutations(
            solved.kid_of,
            {
                "Each picture is paired with itself too, which brings the bias back.": (
                    "within_a + within_b",
                    "aa.mean() + bb.mean()",
                ),
                "The dot product is not divided by the number of features.": (" / a.shape[1]", ""),
                "Without the diagonal there are n (n - 1) pairs.": (") - 1))", ")))"),
            },
        ),
        hints=["a @ b.T holds every dot product. Within one set, leave out the diagonal."],
    ),
    Exercise(
        solved.precision,
        inputs=_within_reach_or_not,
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
    Exercise(
        solved.precision_and_recall,
        inputs=_clouds,
        parts=[
            Part("precision", lambda answer, *inputs: answer(*inputs)[0]),
            Part("recall", lambda answer, *inputs: answer(*inputs)[1]),
        ],
        mistakes=mutations(
            solved.precision_and_recall,
            {
                "Each point counts as its own neighbour, so the balls are too small.": ("3]", "2]"),
                "The two are swapped.": (
                    "share_near(samples, real), share_near(real, samples)",
                    "share_near(real, samples), share_near(samples, real)",
                ),
            },
        ),
        hints=[
            "torch.cdist(a, b) gives all the distances. Sort each row of a set against itself.",
            "Column 0 is the point itself. Recall is the same sum with the sets swapped.",
        ],
    ),
    Exercise(
        solved.classifier_score,
        inputs=lambda g: [(in_turn(g, 1, 3, 300) * torch.randn(7, 4, generator=g)).softmax(dim=1)],
        mistakes=mutations(
            solved.classifier_score,
            {
                "0 times log 0 gives NaN here, and should count as 0.": (
                    "torch.xlogy(chances, chances)",
                    "(chances * chances.log())",
                ),
                "The exponential is missing.": (".exp()", ""),
                "The difference is the wrong way round.": ("return -", "return "),
            },
        ),
        hints=["An entropy is minus the sum of p log p. torch.xlogy(p, p) is safe at 0."],
    ),
]
