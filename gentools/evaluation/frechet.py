"""The Frechet distance between two clouds of features."""

import warnings

from torch import Tensor, nn


class _AlreadyFeatures(nn.Identity):
    """Stands where torchmetrics expects a feature network."""

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.num_features = num_features


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """Fit a Gaussian to each set of (n, features), and measure how far apart the two are."""
    from torchmetrics.image.fid import FrechetInceptionDistance  # slow to import

    if a.ndim != 2 or b.shape[1:] != a.shape[1:]:
        raise ValueError(f"expected two (n, features), not {tuple(a.shape)} and {tuple(b.shape)}")
    if not (a.isfinite().all() and b.isfinite().all()):
        raise ValueError("some features are NaN or infinite")
    n, features = min(len(a), len(b)), a.shape[1]
    if n < 2:
        raise ValueError(f"a Frechet distance needs at least 2 samples on each side, not {n}")
    if n <= features:
        warnings.warn(
            f"{n} samples cannot fix the covariance of {features} features, so this distance is "
            "much too large; use more samples",
            stacklevel=2,
        )

    metric = FrechetInceptionDistance(feature=_AlreadyFeatures(features))
    metric.update(a.detach().cpu().double(), real=True)
    metric.update(b.detach().cpu().double(), real=False)
    return max(float(metric.compute()), 0.0)  # rounding can dip below 0
