"""Pictures are stored as uint8 and computed with as floats in [-1, 1]. This is the only door."""

import torch
from torch import Tensor


def to_float(images: Tensor) -> Tensor:
    """Grey levels 0 to 255 become -1 to 1. Floats pass unchanged."""
    if images.is_floating_point():
        return images
    if images.dtype != torch.uint8:
        raise ValueError(f"pictures must be uint8 or float, not {images.dtype}")
    return images.float() / 127.5 - 1


def to_uint8(images: Tensor) -> Tensor:
    """Floats become the nearest grey level, on the CPU. A bare cast would wrap -1.01 to white."""
    if images.dtype == torch.uint8:
        return images.cpu()
    images = to_float(images).detach().cpu().float()
    if images.isnan().any():
        raise ValueError("these pictures contain NaN; the network or the sampler has diverged")
    return ((images.clamp(-1, 1) + 1) * 127.5).round().to(torch.uint8)
