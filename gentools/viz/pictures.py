"""Tensors as pictures: grids to look at, and PNG files."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

from einops import rearrange
from PIL import Image
from torch import Tensor
from torch.nn.functional import pad

from gentools._arguments import require_count
from gentools._files import atomic_write
from gentools.data.transforms import checked_pixels, to_picture

GAP = 1  # pixels between the cells of a grid
WHITE = 255


def png_bytes(picture: Image.Image, *, quick: bool = False) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1 if quick else 6)
    return buffer.getvalue()


def stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    """One above the other, centred on white."""
    width = max(picture.width for picture in pictures)
    sheet = Image.new("RGB", (width, sum(picture.height for picture in pictures)), "white")
    top = 0
    for picture in pictures:
        sheet.paste(picture, ((width - picture.width) // 2, top))
        top += picture.height
    return sheet


def image_grid(images: Tensor, columns: int | None = None, *, zoom: int = 1) -> Image.Image:
    """Lay pictures out row by row, about square unless told, each pixel `zoom` pixels wide."""
    pixels = checked_pixels(images)
    columns = math.ceil(math.sqrt(len(pixels))) if columns is None else columns
    require_count("columns", columns)
    require_count("zoom", zoom)

    blanks = -len(pixels) % columns
    cells = pad(pixels, (0, GAP, 0, GAP, 0, 0, 0, blanks), value=WHITE)
    sheet = rearrange(cells, "(row column) c h w -> c (row h) (column w)", column=columns)
    picture = to_picture(sheet[:, :-GAP, :-GAP].numpy())
    return picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST)


def save_grid(
    path: str | Path, images: Tensor, columns: int | None = None, *, zoom: int = 1
) -> None:
    """Write `image_grid` as a PNG file."""
    atomic_write(Path(path), png_bytes(image_grid(images, columns, zoom=zoom)))


def save_images(paths: Sequence[str | Path], images: Tensor) -> None:
    """Write each picture as a PNG file of its own."""
    if len(paths) != len(images):
        raise ValueError(f"{len(images)} pictures need {len(images)} paths, not {len(paths)}")
    for path, pixels in zip(paths, checked_pixels(images).numpy(), strict=True):
        atomic_write(Path(path), png_bytes(to_picture(pixels)))
