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
from gentools.data.pixels import to_uint8

Pixels = NDArray[np.uint8]  # (channel, height, width)

LARGEST_SIZE = 4096


def _centre_crop(picture: Image.Image, size: int) -> Image.Image:
    """Keep the central square, and resize it."""
    side = min(picture.size)
    left, top = (picture.width - side) // 2, (picture.height - side) // 2
    square = picture.crop((left, top, left + side, top + side))
    return square.resize((size, size), Resampling.BICUBIC)


def _adm_crop(picture: Image.Image, size: int) -> Image.Image:
    """Dhariwal and Nichol's ImageNet recipe: halve by averaging, then resize, then crop."""
    while min(picture.size) >= 2 * size:
        picture = picture.resize((picture.width // 2, picture.height // 2), Resampling.BOX)

    def kept(length: int) -> tuple[float, float]:
        """Which stretch of this side ends up inside the crop."""
        resized = round(length * size / min(picture.size))
        start = (resized - size) // 2
        return start * length / resized, (start + size) * length / resized

    (left, right), (top, bottom) = kept(picture.width), kept(picture.height)
    return picture.resize((size, size), Resampling.BICUBIC, box=(left, top, right, bottom))


CROPS: dict[str, Callable[[Image.Image, int], Image.Image]] = {
    "centre": _centre_crop,
    "adm": _adm_crop,
}


@dataclass(frozen=True)
class Frame:
    """What every picture of a set is made to fit. None leaves that part as it is."""

    size: int | None = None
    channels: int | None = None
    crop: str = "centre"

    def __post_init__(self) -> None:
        choose("crop", self.crop, CROPS)
        if self.size is not None:
            require_count("size", self.size, most=LARGEST_SIZE)
        if self.channels not in (None, 1, 3):
            raise ValueError(f"channels must be 1 (grey) or 3 (colour), not {self.channels!r}")

    def shape(self, original: tuple[int, ...]) -> tuple[int, ...]:
        """What a picture of shape (channel, height, width) becomes."""
        channels, height, width = original
        return self.channels or channels, self.size or height, self.size or width

    def fit(self, picture: Image.Image) -> Pixels:
        if self.size is not None and picture.size != (self.size, self.size):
            picture = CROPS[self.crop](picture, self.size)
        if self.channels is not None:
            picture = picture.convert("L" if self.channels == 1 else "RGB")
        return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)


def to_picture(pixels: Pixels) -> Image.Image:
    channels_last = rearrange(pixels, "c h w -> h w c")
    return Image.fromarray(channels_last[..., 0] if len(pixels) == 1 else channels_last)


def checked_pixels(images: Tensor) -> Tensor:
    """A batch of pictures as uint8, refusing any other shape."""
    if images.ndim != 4 or images.shape[1] not in (1, 3) or images.numel() == 0:
        raise ValueError(f"expected pictures (n, 1 or 3, height, width), not {tuple(images.shape)}")
    return to_uint8(images)


def _fit_all(images: Tensor, frame: Frame) -> Tensor:
    pixels = checked_pixels(images)
    if frame.shape(pixels.shape[1:]) == pixels.shape[1:]:
        return pixels
    return torch.from_numpy(np.stack([frame.fit(to_picture(each)) for each in pixels.numpy()]))


def resize_and_crop(images: Tensor, size: int, crop: str = "centre") -> Tensor:
    """The central square of each picture at `size` x `size`, as uint8. `crop` may be "adm"."""
    return _fit_all(images, Frame(size=size, crop=crop))


def to_channels(images: Tensor, channels: int) -> Tensor:
    """Colour becomes its brightness (1), or grey is repeated (3), as uint8."""
    return _fit_all(images, Frame(channels=channels))


def flip_together(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """`random_flip` for `batch["x"]`. Pictures and maps among the conditions turn with it."""
    x = batch["x"]
    chosen = torch.rand(len(x), device=x.device) < 0.5

    def flipped(rows: Tensor) -> Tensor:
        if rows.ndim != 4 and rows.shape[1:] != x.shape[2:]:
            return rows
        return torch.where(chosen.view(-1, *[1] * (rows.ndim - 1)), rows.flip(-1), rows)

    return {name: flipped(rows) for name, rows in batch.items()}


def random_flip(images: Tensor) -> Tensor:
    """Mirror each picture left to right with probability one half."""
    chosen = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    return torch.where(chosen, images.flip(-1), images)
