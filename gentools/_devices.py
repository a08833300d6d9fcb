"""Which device to compute on, and getting tensors there."""

import os
import re
import warnings

import torch
from torch import Tensor

from gentools._arguments import choose


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is `GENTOOLS_DEVICE` if that is set, else an NVIDIA GPU, an Apple GPU or the CPU."""
    wanted, what = requested(name), "GENTOOLS_DEVICE" if name == "auto" else "device"
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if not choose(what, re.sub(r"(?<!auto):\d$", "", wanted), {"auto": True, **present}):
        raise ValueError(f"{what} {wanted!r} is not available on this machine; use 'auto'")
    device = torch.device(next(filter(present.get, present)) if wanted == "auto" else wanted)
    if device.type != "cuda":
        return torch.device(device.type)

    if device.index is not None:
        if device.index >= (count := torch.cuda.device_count()):
            raise ValueError(f"{what} {wanted!r} is not among this machine's {count}, from cuda:0")
        torch.cuda.set_device(device)  # the one that torch means when it is not told
    if _has_kernels(device):
        return device
    problem = (
        f"torch {torch.__version__} was not built for the {name_of(device)}.\n"
        "Install a build of torch that supports this card, or set GENTOOLS_DEVICE=cpu."
    )
    if wanted != "auto":
        raise ValueError(problem)
    warnings.warn(f"using the CPU, since {problem}", stacklevel=1)
    return torch.device("cpu")


def requested(name: str | torch.device) -> str:
    """The name, or what the environment has put in the place of `auto`."""
    default = os.environ.get("GENTOOLS_DEVICE", "").strip().lower() or "auto"
    return default if name == "auto" else str(name)


def name_of(device: torch.device) -> str:
    """What its owner would call it."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, without waiting for a GPU to finish the work that it already has."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def _has_kernels(device: torch.device) -> bool:
    """A card that is too old or too new counts as available, and fails at its first sum."""
    try:
        torch.ones(2, device=device).sum().item()
    except RuntimeError as error:  # any other fault will speak for itself when the work begins
        return "no kernel image" not in str(error)
    return True
