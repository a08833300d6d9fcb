"""Wrappers that let a network take more than it was designed for."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from gentools.diffusion.conditions import mask_name
from gentools.models.blocks import zeroed

CONTROL_WIDTH = 32


class ForSignals(nn.Module):
    """Lets a network for pictures take signals, as pictures that are one pixel high."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, x: Tensor, time: Tensor, label: Tensor | None = None, **conditions: Tensor
    ) -> Tensor:
        out: Tensor = self.network(x[:, :, None], time, label, **conditions)
        return out[:, :, 0]


class Conditioned(nn.Module):
    """Stacks the named conditions onto `x` as further channels, as inpainting models do."""

    def __init__(self, network: nn.Module, names: Iterable[str]) -> None:
        super().__init__()
        self.network, self.names = network, sorted(names)

    def forward(
        self, x: Tensor, time: Tensor, label: Tensor | None = None, **conditions: Tensor
    ) -> Tensor:
        extra = _pop_as_channels(conditions, self.names, x)
        out: Tensor = self.network(torch.cat([x, extra], dim=1), time, label, **conditions)
        return out[:, : x.shape[1]]


class Controlled(nn.Module):
    """A frozen network, steered by a small branch, as in T2I-Adapter (Mou et al. 2024).

    The branch turns the `conditions` into features. For each convolution of the network, a 1 x 1
    convolution projects those features, and the result is added to its output. The projections
    start at zero, so at first the network computes what it did.
    """

    def __init__(
        self, network: nn.Module, shape: Sequence[int], conditions: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        self.names, self.locked_copy = sorted(conditions), deepcopy(network).requires_grad_(False)
        if not (conditions and len(shape) == 3 and self._convolutions()):
            raise ValueError(
                "a control branch needs pictures, a condition such as their edges, "
                "and a network with 2-D convolutions"
            )
        self.control_in = nn.Sequential()
        for inputs in added_channels(conditions, shape), CONTROL_WIDTH, CONTROL_WIDTH:
            self.control_in.extend([nn.Conv2d(inputs, CONTROL_WIDTH, 3, padding=1), nn.SiLU()])
        self.control_out = nn.ModuleList(
            zeroed(nn.Conv2d(CONTROL_WIDTH, layer.out_channels, 1))
            for layer in self._convolutions()
        )

    def forward(
        self, x: Tensor, time: Tensor, label: Tensor | None = None, **conditions: Tensor
    ) -> Tensor:
        features = self.control_in(_pop_as_channels(conditions, self.names, x))
        resized = cache(partial(interpolate, features, mode="bilinear"))

        def add(projection: nn.Module, layer: nn.Module, inputs: object, out: Tensor) -> Any:
            return out + projection(resized(out.shape[2:]))

        with ExitStack() as hooks:
            for layer, projection in zip(self._convolutions(), self.control_out, strict=True):
                hooks.enter_context(layer.register_forward_hook(partial(add, projection)))
            out: Tensor = self.locked_copy(x, time, label, **conditions)
        return out

    def _convolutions(self) -> list[nn.Conv2d]:
        return [each for each in self.locked_copy.modules() if isinstance(each, nn.Conv2d)]


def added_channels(conditions: Mapping[str, Tensor], item: Sequence[int]) -> int:
    """The number of channels that these conditions add to an item of the shape `item`."""
    for name, rows in conditions.items():
        if not (rows.is_floating_point() or rows.dtype is torch.bool):
            raise ValueError(
                f"the condition {name!r} holds whole numbers, which may be tokens or amounts.\n"
                "Give amounts as floats. Tokens need a network of your own."
            )
    return sum(1 + _channels_for(rows.shape[1:], item) for rows in conditions.values())


def _pop_as_channels(conditions: dict[str, Tensor], names: Sequence[str], x: Tensor) -> Tensor:
    """Take the named conditions and their masks out of `conditions`, as channels shaped like `x`.

    Each mask gets a channel too, so that the network can tell a dropped condition from a zero.
    """
    values, masks = [], []
    for name in names:
        rows = conditions.pop(name).to(x.dtype)
        mask = conditions.pop(mask_name(name), None)
        if mask is None:  # without a mask, a row of zeros counts as dropped
            mask = rows.reshape(len(x), -1).any(dim=1)
        values.append(rows)
        masks.append(mask.to(x.dtype))
    return torch.cat([_as_channels(rows, x) for rows in values + masks], dim=1)


def _channels_for(condition: Sequence[int], item: Sequence[int]) -> int:
    """The number of channels for one row of a condition, given its shape and the item's."""
    if len(condition) == len(item):  # a map with channels of its own
        return condition[0]
    if tuple(condition) == tuple(item[1:]):  # a map without a channel axis
        return 1
    return math.prod(condition)


def _as_channels(condition: Tensor, x: Tensor) -> Tensor:
    """A map is resized to the item's size. Any other number fills a channel of its own."""
    channels = _channels_for(condition.shape[1:], x.shape[1:])
    if condition.ndim == x.ndim and x.ndim > 2:
        resized: Tensor = interpolate(condition, x.shape[2:])
        return resized
    values = condition.reshape(len(x), channels, -1)
    return values.expand(-1, -1, x[0, 0].numel()).reshape(len(x), channels, *x.shape[2:])
