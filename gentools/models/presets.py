"""Named networks, and the plain description from which a saved one is built again."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from gentools._arguments import choose
from gentools.models.mlp import MLP
from gentools.models.unet import UNet

KINDS = {"mlp": MLP, "unet": UNet}

PRESETS: dict[str, dict[str, Any]] = {
    # For 28 x 28 digits on a CPU.
    "unet-small": {"kind": "unet", "widths": [16, 48, 64], "blocks": 1, "patch": 2},
    # For 32 x 32 colour pictures, and ten minutes or more of a CPU.
    "unet-medium": {"kind": "unet", "widths": [48, 96, 128], "blocks": 1, "patch": 2},
    # For 32 x 32 colour pictures on a GPU.
    "unet-large": {
        "kind": "unet",
        "widths": [128, 256, 256, 256],
        "blocks": 3,
        "patch": 1,
        "attention": [1, 3],
        "dropout": 0.1,
    },
    # For points.
    "mlp": {"kind": "mlp", "width": 128, "blocks": 3},
}


def build(description: Mapping[str, Any], shape: Sequence[int], classes: int) -> nn.Module:
    """The network for a description such as those in `PRESETS`."""
    sizes = dict(description)
    kind = choose("kind of network", sizes.pop("kind", ""), KINDS)
    if len(shape) != (3 if kind is UNet else 1):
        raise ValueError(
            f"this network cannot take items of shape {tuple(shape)}: 'mlp' is for points, and "
            "the U-Nets are for pictures of shape (channel, height, width)"
        )
    network: nn.Module = kind(shape[0], classes, **sizes)
    return network


def make_network(name: str, shape: Sequence[int], classes: int = 0) -> nn.Module:
    """A preset network with random weights, for items of this `shape` (without the batch)."""
    return build(choose("model", name, PRESETS), shape, classes)
