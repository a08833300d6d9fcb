"""Bring pictures to one size and one number of channels, and flip them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from einops import rearrange
from numpy.typing import NDArray
from PIL import Image
from PIL.Image import Resampling
from torch import Tensor

from gentools._arguments import choose, require_count
from gentools.data.dataset import channels_last
from gentools.data.pixels import to_uint8

Pixels = NDArray[np.uint8]  # (channel, height, width)
Size = int | tuple[int, ...]  # A side, or a height and a width.

LARGEST_SIZE = 4096


def _centre_crop(picture: Image.Image, height: int, width: int) -> Image.Image:
    """Keep the largest central part that has this shape, and resize it."""
    crop_width = max(1, min(picture.width, round(picture.height * width / height)))
    crop_height = max(1, min(picture.height, round(picture.width * height / width)))
    left = (picture.width - crop_width) // 2
    top = (picture.height - crop_height) // 2
    middle = picture.crop((left, top, left + crop_width, top + crop_height))
    return middle.resize((width, height), Resampling.BICUBIC)


def _adm_crop(picture: Image.Image, height: int, width: int) -> Image.Image:
    """Follow Dhariwal and Nichol's ImageNet recipe: halve by averaging, resize, then crop."""
    while picture.width >= 2 * width and picture.height >= 2 * height:
        picture = picture.resize((picture.width // 2, picture.height // 2), Resampling.BOX)
    # The picture is scaled by new / old, which is just enough to cover the result.
    if width / picture.width >= height / picture.height:
        new, old = width, picture.width
    else:
        new, old = height, picture.height

    def kept(length: int, size: int) -> tuple[float, float]:
        """Return the start and the end of the part of one side that is inside the crop."""
        resized = round(length * new / old)
        start = (resized - size) // 2
        return start * length / resized, (start + size) * length / resized

    left, right = kept(picture.width, width)
    top, bottom = kept(picture.height, height)
    return picture.resize((width, height), Resampling.BICUBIC, box=(left, top, right, bottom))


CROPS: dict[str, Callable[[Image.Image, int, int], Image.Image]] = {
    "centre": _centre_crop,
    "adm": _adm_crop,
}


@dataclass(frozen=True)
class Frame:
    """The size and the channels that every picture of a set is given. None means no change."""

    size: Size | None = None
    channels: int | None = None
    crop: str = "centre"

    def __post_init__(self) -> None:
        choose("crop", self.crop, CROPS)
        if self.sides is not None and len(self.sides) != 2:
            raise ValueError(f"a size is a side, or a height and a width, not {self.size}")
        for side in self.sides or ():
            require_count("size", side, most=LARGEST_SIZE)
        if self.channels not in (None, 1, 3):
            raise ValueError(f"channels must be 1 (grey) or 3 (colour), not {self.channels!r}")

    @property
    def sides(self) -> tuple[int, ...] | None:
        """The height and the width, or None if pictures keep their size."""
        if isinstance(self.size, tuple | list):
            return tuple(self.size)
        return None if self.size is None else (self.size, self.size)

    def shape(self, original: tuple[int, ...]) -> tuple[int, ...]:
        """Return the shape that a picture of shape (channel, height, width) will have."""
        return self.channels or original[0], *(self.sides or original[1:])

    def fit(self, picture: Image.Image) -> Pixels:
        """Crop, resize and convert a picture. Return it as (channel, height, width)."""
        if self.sides is not None and self.sides != (picture.height, picture.width):
            picture = CROPS[self.crop](picture, *self.sides)
        if self.channels is not None:
            picture = picture.convert("L" if self.channels == 1 else "RGB")
        return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)

    def fit_pixels(self, pixels: Pixels) -> Pixels:
        """Do what `fit` does, to an array that may have any number of channels."""
        if self.channels or len(pixels) in (1, 3):
            return self.fit(to_picture(pixels))
        return np.concatenate([self.fit(to_picture(channel[None])) for channel in pixels])


def to_picture(pixels: Pixels) -> Image.Image:
    """Convert an array (channel, height, width) to a Pillow image.

    Two channels become red and green. Of more than three, only the first three are shown.
    """
    if len(pixels) == 1:
        return Image.fromarray(pixels[0])
    if len(pixels) == 2:
        pixels = np.concatenate([pixels, np.zeros_like(pixels[:1])])
    return Image.fromarray(rearrange(pixels[:3], "c h w -> h w c"))


def checked_pixels(images: Tensor) -> Tensor:
    """Return a batch of pictures as uint8. Refuse a tensor of any other shape."""
    if images.ndim != 4 or channels_last(images) or images.numel() == 0:
        raise ValueError(
            f"expected pictures (n, channel, height, width), not {tuple(images.shape)}"
        )
    return to_uint8(images)


def _fit_all(images: Tensor, frame: Frame) -> Tensor:
    pixels = checked_pixels(images)
    if frame.shape(pixels.shape[1:]) == pixels.shape[1:]:
        return pixels
    return torch.from_numpy(np.stack([frame.fit_pixels(each) for each in pixels.numpy()]))


def resize_and_crop(images: Tensor, size: Size, crop: str = "centre") -> Tensor:
    """Resize the middle of each picture to `size`, and return the batch as uint8.

    `size` is a side, or (height, width). With `crop="adm"`, the resizing is that of published
    ImageNet results.
    """
    return _fit_all(images, Frame(size=size, crop=crop))


def to_channels(images: Tensor, channels: int) -> Tensor:
    """Convert a batch to grey (1 channel) or to colour (3 channels), and return it as uint8."""
    return _fit_all(images, Frame(channels=channels))


def flip_together(batch: dict[str, Tensor], chosen: Tensor) -> dict[str, Tensor]:
    """Mirror the `chosen` rows of `batch["x"]`, and of its conditions of pictures or masks."""
    x = batch["x"]

    def flipped(rows: Tensor) -> Tensor:
        is_spatial = rows.ndim == 4 or rows.shape[1:] == x.shape[2:]
        if not is_spatial:
            return rows
        one_per_item = (-1,) + (1,) * (rows.ndim - 1)
        return torch.where(chosen.view(one_per_item), rows.flip(-1), rows)

    return {name: flipped(rows) for name, rows in batch.items()}


def random_flip(images: Tensor) -> Tensor:
    """Mirror each picture left to right with probability one half."""
    chosen = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    return torch.where(chosen, images.flip(-1), images)
