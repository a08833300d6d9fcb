"""Which device to compute on."""

import torch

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
