"""Convert pictures between uint8, in which they are stored, and the floats that networks use."""

import torch
from torch import Tensor


def to_float(images: Tensor) -> Tensor:
    """Map the grey levels 0 to 255 onto the floats -1 to 1. Floats are returned unchanged."""
    if images.is_floating_point():
        return images
    if images.dtype != torch.uint8:
        raise ValueError(f"pictures must be uint8 or float, not {images.dtype}")
    return images.float() / 127.5 - 1


def to_uint8(images: Tensor) -> Tensor:
    """Map floats in [-1, 1] to the nearest grey level from 0 to 255, on the CPU.

    Values outside that range are clamped. A plain cast would wrap -1.01 around to white.
    """
    if images.dtype == torch.uint8:
        return images.cpu()
    images = to_float(images).detach().cpu().float()
    if images.isnan().any():
        raise ValueError("these pictures contain NaN; the network or the sampler has diverged")
    return ((images.clamp(-1, 1) + 1) * 127.5).round().to(torch.uint8)
