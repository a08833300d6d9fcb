"""Which device to compute on, and getting tensors there."""

import torch
from torch import Tensor

from gentools._arguments import choose


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is an NVIDIA GPU if there is one, else an Apple GPU, else the CPU."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if not choose("device", name, {"auto": True, **present}):
        raise ValueError(f"device {name!r} is not available on this machine; use 'auto'")
    return torch.device(next(filter(present.get, present)) if name == "auto" else name)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, without waiting for a GPU to finish the work that it already has."""
    return tensor.to(device, non_blocking=device.type == "cuda")
