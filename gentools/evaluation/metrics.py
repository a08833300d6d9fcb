"""Measures that compare two sets of feature vectors. Each set has shape (n, features).

The Frechet distance, the kernel distance and the Inception Score are computed by torchmetrics.
It is slow to import, so each function imports it when it is called.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from gentools._seeds import seeded

KID_SUBSETS = 20
KID_SUBSET_SIZE = 1000
NEIGHBOURS = 3  # The `k` of precision and recall.


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """Return the Frechet distance between two sets of features (Heusel et al. 2017).

    Each set is summarised by a Gaussian, with mean m and covariance C. The distance is

        |m_a - m_b|^2 + trace(C_a + C_b - 2 sqrt(C_a C_b)).

    In the features of the Inception network, this is FID. Each set must have more rows than
    there are features, or its covariance is singular and a `ValueError` is raised.
    """
    from torchmetrics.image.fid import FrechetInceptionDistance

    a, b = _checked_pair(a, b, fewest=2)
    width = a.shape[1]
    for side, rows in (("first", a), ("second", b)):
        if len(rows) < fewest_for_frechet(width):
            raise ValueError(
                f"a Frechet distance in {width:,} features needs at least "
                f"{fewest_for_frechet(width):,} pictures in each set, but the {side} set has "
                f"{len(rows):,}; use more, or use kernel_distance"
            )

    # Every process of a job has all the features, so torchmetrics must not gather them again.
    metric = FrechetInceptionDistance(_PrecomputedFeatures(width), sync_on_compute=False)
    metric.update(a, real=True)
    metric.update(b, real=False)
    return max(float(metric.compute()), 0.0)  # Rounding can give a value just below 0.


def fewest_for_frechet(width: int) -> int:
    """Return how many pictures it takes to estimate the covariance of `width` features."""
    return width + 1


def kernel_distance(a: Tensor, b: Tensor) -> float:
    """Return the kernel distance between two sets of features (Binkowski et al. 2018).

    It is the squared maximum mean discrepancy with the kernel (x . y / features + 1)^3, averaged
    over random subsets. In the features of the Inception network, this is KID. The estimate is
    unbiased for any number of rows, so it can be slightly below 0.
    """
    from torchmetrics.image.kid import KernelInceptionDistance

    a, b = _checked_pair(a, b, fewest=2)
    subset_size = min(len(a), len(b), KID_SUBSET_SIZE)
    with _seeded_and_quiet():
        metric = KernelInceptionDistance(
            _PrecomputedFeatures(a.shape[1]), KID_SUBSETS, subset_size, sync_on_compute=False
        )
        metric.update(a, real=True)
        metric.update(b, real=False)
        mean, _ = metric.compute()
    return float(mean)


def inception_score(logits: Tensor) -> float:
    """Return the Inception Score of a classifier's `logits` (Salimans et al. 2016).

    It is exp(mean KL(p(y | x) || p(y))), which is about the number of classes that the
    classifier recognises with confidence. It uses no real pictures.
    """
    from torchmetrics.image.inception import InceptionScore

    logits = _checked(logits, fewest=2)
    # Published scores average 10 splits of 5,000 samples. Smaller sets get fewer splits.
    splits = min(10, max(1, len(logits) // 5000))
    with _seeded_and_quiet():
        metric = InceptionScore(
            _PrecomputedFeatures(logits.shape[1]), splits, sync_on_compute=False
        )
        metric.update(logits)
        mean, _ = metric.compute()
    return float(mean)


def precision_recall(samples: Tensor, real: Tensor, k: int = NEIGHBOURS) -> tuple[float, float]:
    """Return the precision and the recall of `samples` (Kynkaanniemi et al. 2019).

    Around each point is a ball that reaches its `k`-th nearest neighbour in its own set.
    Precision is the fraction of samples that lie in the ball of some real point: it measures
    realism. Recall is the fraction of real points that lie in the ball of some sample: it
    measures coverage.
    """
    samples, real = _checked_pair(samples, real, fewest=k + 1)
    precision = _fraction_in_balls(samples, centres=real, k=k)
    recall = _fraction_in_balls(real, centres=samples, k=k)
    return precision, recall


def _fraction_in_balls(points: Tensor, centres: Tensor, k: int) -> float:
    """Return the fraction of `points` in the k-nearest-neighbour ball of one of the `centres`."""
    radii = []
    for distances in _distances(centres, centres):
        # The nearest point to a centre is the centre itself, so take k + 1 of them.
        nearest = distances.topk(k + 1, largest=False).values
        radii.append(nearest[:, k])
    radius = torch.cat(radii)

    inside = [(distances <= radius).any(dim=1) for distances in _distances(points, centres)]
    return torch.cat(inside).double().mean().item()


def _distances(a: Tensor, b: Tensor) -> Iterator[Tensor]:
    """Yield the matrix of distances from `a` to `b`, a few rows at a time, to save memory."""
    for rows in a.split(256):
        yield torch.cdist(rows, b)


def _checked(features: Tensor, fewest: int) -> Tensor:
    """Return `features` in float64 on the CPU, or raise if they cannot be measured."""
    if features.ndim != 2:
        raise ValueError(f"expected shape (n, features), not {tuple(features.shape)}")
    if not features.isfinite().all():
        raise ValueError("some features are NaN or infinite")
    if len(features) < fewest:
        raise ValueError(f"this needs at least {fewest} pictures in each set, not {len(features)}")
    return features.detach().cpu().double()


def _checked_pair(a: Tensor, b: Tensor, fewest: int) -> tuple[Tensor, Tensor]:
    """Check both sets, and that they have the same number of features."""
    a, b = _checked(a, fewest), _checked(b, fewest)
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"one set has {a.shape[1]:,} features, and the other has {b.shape[1]:,}")
    return a, b


class _PrecomputedFeatures(nn.Identity):
    """The feature network that torchmetrics asks for. Its input is already features."""

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.num_features = num_features


@contextmanager
def _seeded_and_quiet() -> Iterator[None]:
    """Fix the seed with which torchmetrics shuffles, and hide two of its harmless warnings."""
    with seeded(0), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*will save all extracted features")
        # It also computes a standard deviation over the splits, which may be only one.
        warnings.filterwarnings("ignore", message=".*degrees of freedom")
        yield
