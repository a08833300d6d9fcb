"""In what precision a device computes, and with which random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gentools._arguments import choose

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is half precision on an NVIDIA GPU, and fp32 elsewhere."""
    automatic = torch.float32
    if device.type == "cuda":  # Colab's T4 claims bf16, but only emulates it, slowly
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        automatic = torch.bfloat16 if native else torch.float16
    return choose("precision", name, {"auto": automatic, **PRECISIONS})


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's random numbers inside the block, and leave those outside it undisturbed."""
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if on_cpu else [device], device_type=device.type):
        (torch.default_generator.manual_seed if on_cpu else torch.manual_seed)(seed)
        yield
