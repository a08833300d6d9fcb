"""Targets: every network predicts `a * x0 + b * eps`, and they differ only in `a` and `b`."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from gentools.diffusion.schedules import SIGMA_DATA


class Target(NamedTuple):
    """A target's coefficients at some time. The network's input is `x * input_scale`."""

    a: Tensor | float
    b: Tensor | float
    input_scale: Tensor | float = 1.0

    def determinant(self, alpha: Tensor, sigma: Tensor) -> Tensor:
        """Where this is zero the prediction is a multiple of `x`, and so tells us nothing."""
        return alpha * self.b - sigma * self.a

    def solve(self, x: Tensor, out: Tensor, alpha: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
        """Find `(x0, eps)` from `x = alpha * x0 + sigma * eps` and `out = a * x0 + b * eps`."""
        d = self.determinant(alpha, sigma)
        return (self.b * x - sigma * out) / d, (alpha * out - self.a * x) / d


TargetRule = Callable[[Tensor, Tensor], tuple[Tensor | float, ...]]  # from alpha and sigma


def _edm(alpha: Tensor, sigma: Tensor) -> Target:
    """Karras et al. 2022, table 1: the input and the target both have variance 1 at all times."""
    s = SIGMA_DATA
    r = ((alpha * s) ** 2 + sigma**2).sqrt()  # the standard deviation of x
    return Target(a=sigma / (s * r), b=-alpha * s / r, input_scale=1 / r)


TARGETS: dict[str, Callable[[Tensor, Tensor], Target]] = {
    "noise": lambda alpha, sigma: Target(a=0, b=1),
    "x0": lambda alpha, sigma: Target(a=1, b=0),
    "v": lambda alpha, sigma: Target(a=-sigma, b=alpha),
    "flow": lambda alpha, sigma: Target(a=-1, b=1),
    "edm": _edm,
}
