"""Wrappers that let a network take more than it was designed for."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate


class ForSignals(nn.Module):
    """A signal (channel, length) is a picture that is one pixel high."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        out: Tensor = self.network(x[:, :, None], time, label)
        return out[:, :, 0]


class Conditioned(nn.Module):
    """Stacks each condition onto `x` as further channels, as inpainting and upscaling models do.

    One more channel says whether it is there at all, or a dropped one would pass for a small one.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, x: Tensor, time: Tensor, label: Tensor | None = None, **conditions: Tensor
    ) -> Tensor:
        given = [conditions[name].to(x.dtype) for name in sorted(conditions)]
        present = [rows.reshape(len(x), -1).any(dim=1).to(x.dtype) for rows in given]
        extra = [_as_channels(rows, x) for rows in given + present]
        out: Tensor = self.network(torch.cat([x, *extra], dim=1), time, label)
        return out[:, : x.shape[1]]


def channels_for(condition: Sequence[int], item: Sequence[int]) -> int:
    """How many channels a condition of one shape adds to an item of another."""
    if len(condition) == len(item):
        return condition[0]
    return 1 if tuple(condition) == tuple(item[1:]) else math.prod(condition)


def _as_channels(condition: Tensor, x: Tensor) -> Tensor:
    """A map is resized to the item. Any other number fills a channel of its own."""
    channels = channels_for(condition.shape[1:], x.shape[1:])
    if condition.ndim == x.ndim > 2:
        resized: Tensor = interpolate(condition, x.shape[2:])
        return resized
    values = condition.reshape(len(x), channels, -1)
    return values.expand(-1, -1, x[0, 0].numel()).reshape(len(x), channels, *x.shape[2:])
