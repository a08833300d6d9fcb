"""Decode one picture file as a viewer would show it: upright, in 8-bit sRGB, and on white.

Pillow reads nearly every file. tifffile reads the TIFF stacks whose channels or depth Pillow would
lose, and torchvision reads the values of colour PNGs of 16 bits.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from gentools._extras import import_extra
from gentools.data.containers import File
from gentools.data.levels import SIXTEEN_BITS, Levels
from gentools.data.tables import reporting_damage

MOST_PIXELS = 400_000_000  # This is twice as many as the largest phone cameras take.

# These are Pillow's names of formats and of modes.
COMMON_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF")
NOT_PICTURES = {"BUFR", "EPS", "FITS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
GREY_MODES = {"1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F"}

HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
UNREADABLE_SUFFIXES = {".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
TIFF_SUFFIXES = (".tif", ".tiff")
DEEP_GREY_TYPES = ("uint16", "int16", "int32", "float32")  # Pillow reads these without loss.


@cache
def _formats() -> list[str]:
    """List the formats that Pillow may try, with the most likely first. A suffix may be wrong."""
    if find_spec("pillow_heif"):
        import_module("pillow_heif").register_heif_opener()
    Image.init()
    others = [name for name in Image.ID if name not in {*COMMON_FORMATS, *NOT_PICTURES}]
    return [*COMMON_FORMATS, *others]


@cache
def _suffixes() -> set[str]:
    formats = _formats()
    readable = {suffix for suffix, name in Image.registered_extensions().items() if name in formats}
    return {*readable, *HEIF_SUFFIXES, *UNREADABLE_SUFFIXES, ".mpo"}


def has_picture_suffix(file: File) -> bool:
    """Return whether a file is named like a picture."""
    return file.suffix in _suffixes()


def is_picture(file: File) -> bool:
    """Return whether a file is named like a picture, or is one that Pillow can open.

    Pictures that were saved from the web often have no suffix, or one such as `.jpg_large`.
    """
    if has_picture_suffix(file):
        return True
    try:
        with file.open() as stream:
            Image.open(stream, formats=COMMON_FORMATS)
    except Exception:  # Each decoder has its own errors.
        return False
    return True


@contextmanager
def without_pillows_limit() -> Iterator[None]:
    """Lift Pillow's limit on pixels, which a phone can pass. `open_picture` applies our own."""
    before = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


@contextmanager
def open_picture(file: File) -> Iterator[Image.Image]:
    """Open a picture and read only its header. Any error inside the block names the file."""
    if file.suffix in HEIF_SUFFIXES and "HEIF" not in _formats():
        import_extra("pillow_heif", f"reading {file.place}")
    try:
        if file.suffix in UNREADABLE_SUFFIXES and file.suffix not in Image.EXTENSION:
            raise ValueError("Pillow does not read this format; export it as JPEG or PNG")
        with file.open() as stream, Image.open(stream, formats=_formats()) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise ValueError(f"it has more than the limit of {MOST_PIXELS:,} pixels")
            yield picture
    except UnidentifiedImageError:
        raise ValueError(
            f"{file.place} is damaged or is no picture; replace it, or leave it out with --ignore"
        ) from None
    except Exception as error:  # Each decoder has its own errors.
        raise ValueError(f"{file.place} cannot be read: {error}") from error


def as_viewed(picture: Image.Image, levels: Levels | None = None) -> Image.Image:
    """Return the picture in mode L if it is grey, and otherwise in mode RGB.

    A grey picture of more than 8 bits is scaled by `levels`, which are those of its set.
    """
    mode = "L" if picture.mode in GREY_MODES else "RGB"
    picture.load()
    ImageOps.exif_transpose(picture, in_place=True)
    profile = picture.info.get("icc_profile")
    if is_deep_grey(picture):
        picture = _scale_grey(picture, levels or SIXTEEN_BITS)

    opacity = None
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        opacity = picture.getchannel("A")
    if picture.mode not in ("CMYK", "LAB", mode):
        picture = picture.convert(mode)
    if profile and (to_srgb := _transform_to_srgb(profile, picture.mode)):
        picture = to_srgb.apply(picture)
    if picture.mode != mode:
        picture = picture.convert(mode)
    if opacity is not None:
        picture = Image.composite(picture, Image.new(mode, picture.size, "white"), opacity)
    return picture


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Like a viewer, ignore a colour profile that is broken or is for another mode."""
    try:
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        return ImageCms.buildTransform(own, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None


# Pictures of more than 8 bits


def is_deep_grey(picture: Image.Image) -> bool:
    """Return whether a picture is grey, with more than 256 levels."""
    return picture.mode.startswith(("I", "F"))


def is_deep_colour_png(picture: Image.Image) -> bool:
    """Return whether a picture that is not yet loaded is a PNG with several 16-bit channels."""
    if picture.format != "PNG" or picture.mode not in ("RGB", "RGBA"):
        return False
    return any(str(tile[3]).endswith(";16B") for tile in getattr(picture, "tile", ()))


def deep_colour_values(file: File) -> NDArray[np.uint16]:
    """Return the colours of a 16-bit PNG as (height, width, 3). Pillow keeps only 8 bits."""
    from torchvision.io import decode_png  # This is slow to import.

    channels = decode_png(torch.frombuffer(bytearray(file.read()), dtype=torch.uint8)).numpy()
    colours = channels[:3] if len(channels) >= 3 else channels[:1].repeat(3, axis=0)
    return np.asarray(colours.transpose(1, 2, 0))


def scale_deep_colours(picture: Image.Image, file: File, levels: Levels) -> None:
    """Replace the colours of a 16-bit PNG with its values scaled by `levels`."""
    scaled = Image.fromarray(levels.to_bytes(deep_colour_values(file)))
    if picture.mode == "RGBA":
        scaled.putalpha(picture.getchannel("A"))
    picture.paste(scaled)


def _scale_grey(picture: Image.Image, levels: Levels) -> Image.Image:
    """Pillow's own conversion would clip the values at 255, and not scale them."""
    values = np.asarray(picture)
    grey = levels.to_bytes(values)
    grey[values == picture.info.get("transparency")] = 255
    return Image.fromarray(grey)


# TIFF


def tiff_pages_for_pillow(file: File) -> list[int] | None:
    """Return the pages of a TIFF that are not thumbnails, or None if it needs `read_tiff_stack`.

    Pillow is used where it loses nothing, because it applies colour profiles and orientation.
    """
    import tifffile

    try:
        with file.open() as stream, tifffile.TiffFile(stream, name=file.name) as tiff:
            page, series = tiff.pages.first, tiff.series[0]
            pages = [each.index for each in tiff.pages if not getattr(each, "is_reduced", False)]
            has_unlisted_pages = series.size > page.size * len(tiff.pages)  # ImageJ writes these.
    except Exception:  # It may be another format. If it is damaged, Pillow will say so.
        return [0]

    is_multichannel = page.samplesperpixel > 1
    is_photograph = page.photometric == tifffile.PHOTOMETRIC.RGB
    has_bands = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and page.samplesperpixel > 2
    has_unnamed_channel = is_multichannel and tifffile.EXTRASAMPLE.UNSPECIFIED in page.extrasamples
    loses_channels = has_bands or has_unnamed_channel or has_unlisted_pages or "C" in series.axes
    keeps_depth = str(page.dtype) in ("bool", "uint8")
    if not is_multichannel and str(page.dtype) in DEEP_GREY_TYPES:
        keeps_depth = True

    if keeps_depth and not loses_channels:
        return pages or [0]
    if page.compression in tifffile.TIFF.DECOMPRESSORS:
        return None
    if is_photograph and not loses_channels and str(page.dtype) == "uint16":
        # Pillow keeps the upper 8 bits. That is the right scaling if the picture uses them.
        with open_picture(file) as picture:
            if np.asarray(picture.convert("RGB")).max() >= 64:
                return pages or [0]
    raise ValueError(
        f"{file.place} would lose depth or channels, because its compression needs imagecodecs. "
        "Run: python -m pip install imagecodecs"
    )


def read_tiff_stack(file: File) -> NDArray[Any]:
    """Read a TIFF as (n, channel, height, width). Depth, time and other axes count as pictures."""
    import tifffile

    with file.open() as stream, reporting_damage(file.place, "TIFF"):
        with tifffile.TiffFile(stream, name=file.name) as tiff:
            stacks = [_arrange_axes(series.asarray(), series.axes) for series in tiff.series]
        return np.concatenate(stacks)


def _arrange_axes(array: NDArray[Any], axes: str) -> NDArray[Any]:
    """In tifffile's `axes`, C and S are channels, and Y and X are the height and the width."""
    channels = np.prod([array.shape[axes.index(axis)] for axis in "CS" if axis in axes], dtype=int)
    array = array.transpose(sorted(range(array.ndim), key=lambda axis: "CSYX".find(axes[axis])))
    return array.reshape(-1, channels, *array.shape[-2:])
