"""Clouds of 2-D points, on which a whole diffusion process fits in one picture."""

from collections.abc import Callable

import torch
from torch import Tensor

from gentools.data.dataset import Dataset

POINTS = 10_000


def _polar(radius: Tensor | float, turns: Tensor) -> Tensor:
    angle = 2 * torch.pi * turns
    return torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)


def _blobs(u: Tensor) -> tuple[Tensor, Tensor]:
    label = (8 * u).long()
    return _polar(1.5, label / 8), label


def _moons(u: Tensor) -> tuple[Tensor, Tensor]:
    label = (2 * u).long()  # the upper and lower halves of a circle, pulled into each other
    return _polar(1.0, u) + (2 * label[:, None] - 1) * torch.tensor([0.5, 0.25]), label


# Each places a number drawn from [0, 1) on a shape, and may give it a class.
TOYS: dict[str, Callable[[Tensor], tuple[Tensor, Tensor | None]]] = {
    "blobs": _blobs,
    "circle": lambda u: (_polar(1.0, u), None),
    "moons": _moons,
    "spiral": lambda u: (_polar(1.8 * u.sqrt(), 2 * u.sqrt()), None),
}


def make_toy(name: str) -> Dataset:
    """The same points every time, scattered a little around the named shape."""
    generator = torch.Generator().manual_seed(0)
    points, labels = TOYS[name](torch.rand(POINTS, generator=generator))
    return Dataset(points + 0.05 * torch.randn(POINTS, 2, generator=generator), labels, name)


def is_toy(data: Dataset, name: str) -> bool:
    """Whether it is that cloud. Its last digits, and so its fingerprint, vary with the machine."""
    return name in TOYS and data.fingerprint() == make_toy(name).fingerprint()
