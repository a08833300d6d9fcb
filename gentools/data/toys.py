"""Toy sets of 2-D points. On these, a whole diffusion process can be shown in one figure."""

from collections.abc import Callable

import torch
from torch import Tensor

from gentools.data.dataset import Dataset

POINTS = 10_000


def _polar(radius: Tensor | float, turns: Tensor) -> Tensor:
    """Return points (n, 2) from polar coordinates. The angle is given in whole turns."""
    angle = 2 * torch.pi * turns
    return torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)


def _blobs(u: Tensor) -> tuple[Tensor, Tensor]:
    """Choose one of eight centres on a circle."""
    label = (8 * u).long()
    return _polar(1.5, label / 8), label


def _moons(u: Tensor) -> tuple[Tensor, Tensor]:
    """Cut a circle into its upper and lower halves, and shift them so that they interlock."""
    label = (2 * u).long()
    direction = 2 * label[:, None] - 1
    return _polar(1.0, u) + direction * torch.tensor([0.5, 0.25]), label


# Each function maps uniform numbers in [0, 1) to points on a shape, and perhaps to labels.
TOYS: dict[str, Callable[[Tensor], tuple[Tensor, Tensor | None]]] = {
    "blobs": _blobs,
    "circle": lambda u: (_polar(1.0, u), None),
    "moons": _moons,
    "spiral": lambda u: (_polar(1.8 * u.sqrt(), 2 * u.sqrt()), None),
}


def make_toy(name: str) -> Dataset:
    """Return points on the named shape, plus a little noise. They are the same every time."""
    generator = torch.Generator().manual_seed(0)
    points, labels = TOYS[name](torch.rand(POINTS, generator=generator))
    return Dataset(points + 0.05 * torch.randn(POINTS, 2, generator=generator), labels, name)


def is_toy(data: Dataset, name: str) -> bool:
    """Return whether `data` is the toy set called `name`.

    A stored fingerprint cannot tell, since the last digits of the points vary between machines.
    """
    return name in TOYS and data.fingerprint() == make_toy(name).fingerprint()
