"""Ways to compare two clouds of features, each of shape (n, features)."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from gentools._seeds import seeded

KID_SUBSETS, KID_SUBSET_SIZE = 20, 1000
# Among several processes, torchmetrics would pool their features and so count each one again.
UNPOOLED: dict[str, Any] = {"sync_on_compute": False}


class _AlreadyFeatures(nn.Identity):
    """Stands where torchmetrics expects a feature network."""

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.num_features = num_features


@contextmanager
def _repeatably() -> Iterator[None]:
    """torchmetrics shuffles with the global generator, and warns that it keeps the features."""
    with seeded(0), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*will save all extracted features")
        yield


def _checked(a: Tensor, b: Tensor, least: int) -> tuple[Tensor, Tensor]:
    if a.ndim != 2 or b.shape[1:] != a.shape[1:]:
        raise ValueError(f"expected two (n, features), not {tuple(a.shape)} and {tuple(b.shape)}")
    if not (a.isfinite().all() and b.isfinite().all()):
        raise ValueError("some features are NaN or infinite")
    if (n := min(len(a), len(b))) < least:
        raise ValueError(f"this needs at least {least} samples on each side, not {n}")
    return a.detach().cpu().double(), b.detach().cpu().double()


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """Fit a Gaussian to each cloud, and measure how far apart the two are (Heusel et al. 2017)."""
    from torchmetrics.image.fid import FrechetInceptionDistance  # slow to import

    a, b = _checked(a, b, least=2)
    n, features = min(len(a), len(b)), a.shape[1]
    if n <= features:
        warnings.warn(
            f"{n} samples cannot fix the covariance of {features} features, so this distance is "
            "much too large; use more samples",
            stacklevel=1,
        )
    metric = FrechetInceptionDistance(feature=_AlreadyFeatures(features), **UNPOOLED)
    metric.update(a, real=True)
    metric.update(b, real=False)
    return max(float(metric.compute()), 0.0)  # rounding can dip below 0


def kernel_distance(a: Tensor, b: Tensor) -> float:
    """KID (Binkowski et al. 2018). It has no bias at small n, so it can fall just below 0."""
    from torchmetrics.image.kid import KernelInceptionDistance

    a, b = _checked(a, b, least=2)
    size = min(len(a), len(b), KID_SUBSET_SIZE)
    with _repeatably():
        metric = KernelInceptionDistance(
            _AlreadyFeatures(a.shape[1]), KID_SUBSETS, size, **UNPOOLED
        )
        metric.update(a, real=True)
        metric.update(b, real=False)
        return float(metric.compute()[0])


def inception_score(logits: Tensor) -> float:
    """About how many classes a classifier sees with confidence (Salimans et al. 2016)."""
    from torchmetrics.image.inception import InceptionScore

    logits, _ = _checked(logits, logits, least=2)
    splits = min(10, max(1, len(logits) // 5000))  # the standard ten, at the standard 50,000
    with _repeatably(), warnings.catch_warnings(action="ignore"):  # one split has no spread
        metric = InceptionScore(_AlreadyFeatures(logits.shape[1]), splits, **UNPOOLED)
        metric.update(logits)
        return float(metric.compute()[0])


def precision_recall(samples: Tensor, real: Tensor, k: int = 3) -> tuple[float, float]:
    """The share of samples near real items, and of real items near samples.

    "Near" means as close to some item as its own `k`-th neighbour is (Kynkaanniemi et al. 2019).
    """
    samples, real = _checked(samples, real, least=k + 1)

    def distances(these: Tensor, those: Tensor) -> Iterator[Tensor]:
        return (torch.cdist(part, those) for part in these.split(256))

    def share_near(these: Tensor, those: Tensor) -> float:
        # The closest to each item is itself, so its k-th neighbour is number k + 1.
        closest = [d.topk(k + 1, largest=False).values for d in distances(those, those)]
        reach = torch.cat(closest)[:, k]
        near = [(d <= reach).any(dim=1) for d in distances(these, those)]
        return torch.cat(near).double().mean().item()

    return share_near(samples, real), share_near(real, samples)
