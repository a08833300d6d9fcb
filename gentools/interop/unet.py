"""diffusers' `UNet2DModel`, called as our networks are."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

GROUPS = 8


class DiffusersUNet(nn.Module):
    """Wraps `unet`. With `any_class`, row 0 of its class table means no class in particular."""

    def __init__(self, unet: Any, *, any_class: bool) -> None:
        super().__init__()
        self.unet = unet
        self.any_class = any_class

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        if self.any_class:
            label = x.new_zeros(len(x), dtype=torch.long) if label is None else label + 1
        out: Tensor = self.unet(x, time, label).sample
        return out[:, : x.shape[1]]  # any further channels predict a variance


def make_unet(
    shape: Sequence[int],
    classes: int,
    *,
    widths: Sequence[int],
    blocks: int,
    attention: Sequence[int],
) -> DiffusersUNet:
    """A new one, with the sizes meaning what they do for `gentools.models.UNet`."""
    from diffusers import UNet2DModel

    multiple = 2 ** (len(widths) - 1)
    if len(shape) != 3 or shape[1] % multiple or shape[2] % multiple:
        raise ValueError(
            f"diffusers-unet cannot take items of shape {tuple(shape)}: it needs pictures whose "
            f"sides are multiples of {multiple}, such as {7 * multiple} or {8 * multiple}"
        )
    kinds = ["Attn" if level in attention else "" for level in range(len(widths))]
    unet = UNet2DModel(
        sample_size=shape[1] if shape[1] == shape[2] else (shape[1], shape[2]),
        in_channels=shape[0],
        out_channels=shape[0],
        block_out_channels=tuple(widths),
        layers_per_block=blocks,
        down_block_types=tuple(f"{kind}DownBlock2D" for kind in kinds),
        up_block_types=tuple(f"{kind}UpBlock2D" for kind in reversed(kinds)),
        norm_num_groups=GROUPS,
        resnet_time_scale_shift="scale_shift",
        num_class_embeds=1 + classes if classes else None,
    )
    return DiffusersUNet(unet, any_class=classes > 0)
