"""Standardising data whose values are far from zero mean and unit variance.

Noise schedules and freshly initialised networks both assume values of a size near 1. Pictures
are always in [-1, 1], but points, signals and numeric conditions may come in any unit.
"""

from typing import Self

from pydantic import BaseModel, PositiveFloat
from torch import Tensor

# Data is left as it is if every channel is within these limits.
LARGEST_MEAN = 2.0
SMALLEST_STD = 0.05
LARGEST_STD = 3.0


class Scale(BaseModel, frozen=True, allow_inf_nan=False):
    """The mean and the standard deviation of each channel. For points, that is each dimension."""

    mean: tuple[float, ...]
    std: tuple[PositiveFloat, ...]

    @classmethod
    def if_needed(cls, values: Tensor) -> Self | None:
        """The scale of `values`, (n, channels, ...), or None if they need no standardising."""
        if values.ndim == 1:
            values = values[:, None]
        by_channel = values.transpose(0, 1).flatten(1).double()
        mean = by_channel.mean(dim=1)
        std = by_channel.std(dim=1, correction=0)
        std = std.where(std > 0, 1.0)  # a constant channel is only shifted
        is_usual = (mean.abs() <= LARGEST_MEAN) & (std >= SMALLEST_STD) & (std <= LARGEST_STD)
        if is_usual.all():
            return None
        return cls(mean=tuple(mean.tolist()), std=tuple(std.tolist()))

    def standardise(self, x: Tensor) -> Tensor:
        """From the data's own units to zero mean and unit variance."""
        return (x - _per_channel(self.mean, x)) / _per_channel(self.std, x)

    def restore(self, x: Tensor) -> Tensor:
        """The inverse of `standardise`."""
        return x * _per_channel(self.std, x) + _per_channel(self.mean, x)


def _per_channel(values: tuple[float, ...], x: Tensor) -> Tensor:
    """A tensor that broadcasts one value over each channel of `x`."""
    return x.new_tensor(values).view(-1, *[1] * (x.ndim - 2))
