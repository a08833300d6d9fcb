"""Every network that a run can have: the presets, diffusers' U-Net, and one of the user's own."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from gentools.diffusion.denoisers import ANY_CLASS
from gentools.interop.unet import make_unet
from gentools.models.presets import PRESETS, build

OWN = "own"  # in a run's settings, stands for an object that the user passed in
OwnNetwork = nn.Module | Callable[[], nn.Module]

MODELS: dict[str, dict[str, Any]] = {
    **PRESETS,
    "diffusers-unet": {"kind": "diffusers", "widths": [32, 64, 64], "blocks": 1, "attention": [2]},
    OWN: {"kind": OWN},
}


def described_network(
    description: Mapping[str, Any], shape: Sequence[int], classes: int, own: OwnNetwork | None
) -> nn.Module:
    """A description never names code, so a network of the user's own must be handed over."""
    sizes = dict(description)
    kind = sizes.pop("kind", "")
    if (kind == OWN) != (own is not None):
        raise ValueError(
            "this run needs a network of your own. Pass it in, or name it in a --config file."
            if own is None
            else "this run has one of gentools' networks, and cannot take another"
        )
    if own is not None:
        return _tried(own if isinstance(own, nn.Module) else own(), shape, classes)
    try:
        if kind == "diffusers":
            return make_unet(shape, classes, **sizes)
        return build(description, shape, classes)
    except TypeError as error:
        raise ValueError(f"config.json describes no known network: {error}") from error


def _tried(network: object, shape: Sequence[int], classes: int) -> nn.Module:
    """Call it once now, so that a mismatch is found before anything is written."""
    name = type(network).__name__
    if not isinstance(network, nn.Module) or next(network.parameters(), None) is None:
        raise ValueError(f"a model must be a torch.nn.Module with parameters, and {name} is not")
    x = torch.zeros(2, *shape)
    label = torch.tensor([ANY_CLASS, classes - 1]) if classes else None
    try:
        with torch.no_grad():
            out = network.cpu().eval()(x, torch.zeros(2), label)
    except Exception as error:  # the user's code, which may raise anything
        raise ValueError(
            f"{name} failed on a batch of shape {tuple(x.shape)}: {error}\n"
            "It is called as network(x, time, label), where label is None or runs from -1."
        ) from error
    if getattr(getattr(out, "sample", out), "shape", None) != x.shape:
        raise ValueError(f"{name} must return a tensor shaped like its input, {tuple(x.shape)}")
    return network
