"""In what precision a device computes."""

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
