"""diffusers' networks. The library is imported only when one is built."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

GROUPS = 8


class DiffusersUNet(nn.Module):
    """A `UNet2DModel`, called as ours are. With `any_class`, row 0 of its classes means any."""

    def __init__(self, unet: Any, *, any_class: bool) -> None:
        super().__init__()
        self.unet = unet
        self.any_class = any_class

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        if self.any_class:
            label = x.new_zeros(len(x), dtype=torch.long) if label is None else label + 1
        out: Tensor = self.unet(x, time, label).sample
        return out[:, : x.shape[1]]  # any further channels predict a variance

    @property
    def sizes(self) -> dict[str, Any]:
        """The arguments that build another like `unet`."""
        return {name: value for name, value in self.unet.config.items() if name[0] != "_"}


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

    _require_halvable(shape, levels=len(widths))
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


def make_published(
    shape: Sequence[int], classes: int, *, sizes: Mapping[str, Any] | None = None
) -> DiffusersUNet:
    """One like a pipeline's, whose weights are then loaded into it."""
    from diffusers import UNet2DModel

    if sizes is None:
        raise ValueError("the model 'published' comes from a diffusers pipeline; name one as init")
    _require_halvable(shape, levels=len(sizes["block_out_channels"]))
    if shape[0] != sizes["in_channels"]:
        raise ValueError(
            f"the published network takes {sizes['in_channels']} channels, and the data has "
            f"{shape[0]}; load it with --channels {sizes['in_channels']}"
        )
    if classes > (known := sizes["num_class_embeds"] or 0):
        raise ValueError(f"the published network knows {known} classes, and the data has {classes}")
    return DiffusersUNet(UNet2DModel(**{**sizes, "sample_size": [*shape[1:]]}), any_class=False)


def make_vae(
    shape: Sequence[int], classes: int, *, widths: Sequence[int], latent_channels: int
) -> nn.Module:
    """An `AutoencoderKL`. Each level after the first halves the sides."""
    from diffusers import AutoencoderKL

    _require_halvable(shape, levels=len(widths))
    vae: nn.Module = AutoencoderKL(
        in_channels=shape[0],
        out_channels=shape[0],
        latent_channels=latent_channels,
        block_out_channels=tuple(widths),
        down_block_types=("DownEncoderBlock2D",) * len(widths),
        up_block_types=("UpDecoderBlock2D",) * len(widths),
        norm_num_groups=4,
    )
    return vae


def _require_halvable(shape: Sequence[int], levels: int) -> None:
    multiple = 2 ** (levels - 1)
    if len(shape) != 3 or shape[1] % multiple or shape[2] % multiple:
        raise ValueError(
            f"this network cannot take items of shape {tuple(shape)}: it needs pictures whose "
            f"sides are multiples of {multiple}, such as {7 * multiple} or {8 * multiple}"
        )
