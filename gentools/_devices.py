"""Which device to compute on, and getting tensors there."""

import os
import re
import warnings

import torch
from torch import Tensor

from gentools._arguments import choose


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Return the device of this name: "cpu", "cuda", "cuda:1", "mps" or "auto".

    "auto" means `GENTOOLS_DEVICE` if that is set. Otherwise it means an NVIDIA GPU, an Apple GPU
    or the CPU, whichever is found first.
    """
    wanted = requested(name)
    what = "GENTOOLS_DEVICE" if name == "auto" else "device"
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    without_index = re.sub(r"(?<!auto):\d$", "", wanted)
    if not choose(what, without_index, {"auto": True, **available}):
        raise ValueError(f"{what} {wanted!r} is not available on this machine; use 'auto'")

    first_available = next(kind for kind, is_there in available.items() if is_there)
    device = torch.device(first_available if wanted == "auto" else wanted)
    if device.type != "cuda":
        return torch.device(device.type)

    if device.index is not None:
        count = torch.cuda.device_count()
        if device.index >= count:
            raise ValueError(f"{what} {wanted!r} is not among this machine's {count}, from cuda:0")
        torch.cuda.set_device(device)  # so that a plain "cuda" means this one too
    if _has_kernels(device):
        return device

    problem = (
        f"torch {torch.__version__} was not built for the {name_of(device)}.\n"
        "Install a build of torch that supports this GPU, or set GENTOOLS_DEVICE=cpu."
    )
    if wanted != "auto":
        raise ValueError(problem)
    warnings.warn(f"using the CPU, since {problem}", stacklevel=1)
    return torch.device("cpu")


def requested(name: str | torch.device) -> str:
    """The device's name. For "auto" it is the value of `GENTOOLS_DEVICE`, if that is set."""
    default = os.environ.get("GENTOOLS_DEVICE", "").strip().lower() or "auto"
    return default if name == "auto" else str(name)


def name_of(device: torch.device) -> str:
    """A name for messages, such as "Tesla T4", "Apple GPU" or "CPU"."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, without waiting for a GPU to finish the work that it already has."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def _has_kernels(device: torch.device) -> bool:
    """Whether torch can compute on it. An unsupported GPU is listed as available, but fails."""
    try:
        torch.ones(2, device=device).sum().item()
    except RuntimeError as error:  # any other fault is reported when the real work begins
        return "no kernel image" not in str(error)
    return True
