"""Prediction targets: every network predicts `a * x0 + b * eps` for some `a` and `b`.

Noise prediction, x0-prediction, v-prediction, flow matching and EDM differ only in those two
coefficients. Together with `x = alpha * x0 + sigma * eps`, a prediction gives two linear
equations, from which both `x0` and `eps` can be found.
"""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from gentools.diffusion.schedules import SIGMA_DATA


class Target(NamedTuple):
    """The coefficients of the target `a * x0 + b * eps` at one noise level.

    The network's input is `x * input_scale`.
    """

    a: Tensor | float
    b: Tensor | float
    input_scale: Tensor | float = 1.0

    def determinant(self, alpha: Tensor, sigma: Tensor) -> Tensor:
        """Return the determinant of the two equations that `solve` solves.

        Where it is zero, the target is a multiple of `x`, so a prediction adds no information.
        """
        return alpha * self.b - sigma * self.a

    def solve(self, x: Tensor, out: Tensor, alpha: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
        """Solve `x = alpha * x0 + sigma * eps` and `out = a * x0 + b * eps` for `(x0, eps)`."""
        determinant = self.determinant(alpha, sigma)
        x0 = (self.b * x - sigma * out) / determinant
        eps = (alpha * out - self.a * x) / determinant
        return x0, eps


# A function from `(alpha, sigma)` to `(a, b)`, or to `(a, b, input_scale)`.
TargetRule = Callable[[Tensor, Tensor], tuple[Tensor | float, ...]]


def _edm(alpha: Tensor, sigma: Tensor) -> Target:
    """Scale the input and the target to variance 1 at all times (Karras et al. 2022, table 1)."""
    x_std = ((alpha * SIGMA_DATA) ** 2 + sigma**2).sqrt()
    return Target(
        a=sigma / (SIGMA_DATA * x_std),
        b=-alpha * SIGMA_DATA / x_std,
        input_scale=1 / x_std,
    )


TARGETS: dict[str, Callable[[Tensor, Tensor], Target]] = {
    "noise": lambda alpha, sigma: Target(a=0, b=1),
    "x0": lambda alpha, sigma: Target(a=1, b=0),
    "v": lambda alpha, sigma: Target(a=-sigma, b=alpha),
    "flow": lambda alpha, sigma: Target(a=-1, b=1),
    "edm": _edm,
}
