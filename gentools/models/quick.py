"""A U-Net cut down to what pays on a CPU: two levels of convolutions, and a dense layer."""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import interpolate, layer_norm, pixel_shuffle, silu

from gentools.models.blocks import zeroed
from gentools.models.conditioning import Conditioning

SLOWED = 0.03  # the fastest wave of time then turns five times, and not 160, from data to noise


class Modulation(nn.Module):
    """The time and class scale and shift every channel (FiLM, Perez et al. 2018)."""

    def __init__(self, width: int, condition_width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(condition_width, 2 * width)

    def forward(self, h: Tensor, condition: Tensor) -> Tensor:
        both = self.linear(condition).view(len(h), -1, *[1] * (h.ndim - 2))
        scale, shift = both.chunk(2, dim=1)
        return torch.addcmul(shift, h, 1 + scale)


class LocalBlock(nn.Module):
    """Two convolutions. A norm here would cost time, and hide how bright the picture is."""

    def __init__(self, width: int, condition_width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.modulation = Modulation(width, condition_width)
        self.second = zeroed(nn.Conv2d(width, width, 3, padding=1))

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        correction: Tensor = self.second(silu(self.modulation(self.first(x), condition)))
        return x + correction


class DenseBlock(nn.Module):
    """Sees the whole picture at once, on a `grid`, and has weights of its own for each place."""

    def __init__(self, width: int, condition_width: int, grid: int, hidden: int) -> None:
        super().__init__()
        self.grid = grid
        self.first = nn.Linear(grid**2 * width, hidden)
        self.modulation = Modulation(hidden, condition_width)
        self.second = zeroed(nn.Linear(hidden, grid**2 * width))

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        h = self.first(rearrange(_resized(x, (self.grid, self.grid)), "b c h w -> b (h w c)"))
        h = self.second(silu(self.modulation(layer_norm(h, h.shape[1:]), condition)))
        h = rearrange(h, "b (h w c) -> b c h w", h=self.grid, w=self.grid)
        return x + _resized(h, x.shape[2:])


class QuickUNet(nn.Module):
    """Maps `(x, time, label)` to a tensor shaped like `x`, for pictures of any size.

    Args:
        channels: 1 for grey, 3 for colour.
        classes: labels run from 0 to `classes - 1`; 0 makes the network unconditional.
        widths: the channels at half the resolution, and at a quarter.
        blocks: pairs of a dense and a local block, at a quarter.
        grid: a dense block sees its map resized to `grid` x `grid`.
        hidden: the units of a dense block.
    """

    def __init__(
        self,
        channels: int,
        classes: int = 0,
        *,
        widths: Sequence[int],
        blocks: int = 1,
        grid: int = 7,
        hidden: int = 64,
    ) -> None:
        super().__init__()
        fine, coarse = widths
        condition_width = 2 * coarse
        self.conditioning = Conditioning(condition_width, classes)
        self.stem = nn.Conv2d(channels, fine, 5, stride=2, padding=2)
        self.down = nn.Sequential(nn.Conv2d(fine, coarse, 3, stride=2, padding=1))
        self.middle = nn.ModuleList()
        for _ in range(blocks):
            self.middle.append(DenseBlock(coarse, condition_width, grid, hidden))
            self.middle.append(LocalBlock(coarse, condition_width))
        self.grow = nn.Conv2d(coarse, 4 * fine, 1)
        self.up = LocalBlock(fine, condition_width)
        self.modulation = Modulation(fine, condition_width)
        zeroed(self.modulation.linear)
        self.head = zeroed(nn.Conv2d(fine, 4 * (channels + 1), 3, padding=1))
        self.gate = zeroed(nn.Linear(condition_width, 1))

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        condition = self.conditioning(SLOWED * time, label)  # (batch, condition_width)
        skip = self.stem(x)  # (batch, fine, height / 2, width / 2)

        h = self.down(skip)  # (batch, coarse, height / 4, width / 4)
        for block in self.middle:
            h = block(h, condition)

        h = self.up(skip + _doubled(self.grow(h), like=skip), condition)
        h = _doubled(self.head(silu(self.modulation(h, condition))), like=x)

        # The last channel says how much of x to let through, pixel by pixel: texture, not ground.
        gate: Tensor = h[:, -1:] + self.gate(condition)[:, :, None, None]
        return h[:, :-1] + gate * x


def _doubled(h: Tensor, like: Tensor) -> Tensor:
    """Trade four channels for 2 x 2 pixels. An odd side grew a little, and is cut back."""
    return pixel_shuffle(h, 2)[:, :, : like.shape[2], : like.shape[3]]


def _resized(x: Tensor, size: Sequence[int]) -> Tensor:
    return x if x.shape[2:] == size else interpolate(x, size, mode="bilinear")
