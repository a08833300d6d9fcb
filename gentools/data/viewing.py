"""Any ordinary picture file, as a viewer would show it: upright, 8-bit sRGB, on white."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from gentools._extras import import_extra
from gentools.data.containers import File
from gentools.data.levels import Levels

MOST_PIXELS = 400_000_000  # twice those of the largest phone cameras
NOT_PICTURES = {"BUFR", "EPS", "FITS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
UNMISTAKABLE = ("JPEG", "PNG", "GIF", "WEBP", "TIFF")  # known by content, whatever their names
HEIF = {".heic", ".heif", ".hif"}
UNREADABLE = {".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
GREY = {"1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F"}


@cache
def _formats() -> list[str]:
    """A file's suffix may be wrong, so any of these may be inside. The likeliest come first."""
    if find_spec("pillow_heif"):
        import_module("pillow_heif").register_heif_opener()
    Image.init()
    return [
        *UNMISTAKABLE,
        *(name for name in Image.ID if name not in {*UNMISTAKABLE, *NOT_PICTURES}),
    ]


@cache
def _suffixes() -> set[str]:
    formats, known = _formats(), Image.registered_extensions()
    return {suffix for suffix in known if known[suffix] in formats} | HEIF | UNREADABLE | {".mpo"}


def is_picture(file: File) -> bool:
    """Whether the file is, or is meant to be, a picture."""
    if file.suffix in _suffixes():
        return True
    try:
        with file.open() as stream:
            Image.open(stream, formats=UNMISTAKABLE)
    except Exception:  # unreadable, and nothing says that it should be a picture
        return False
    return True


@contextmanager
def our_pixel_limit() -> Iterator[None]:
    """Lift Pillow's limit, which is below what a phone can take. `opened` applies ours."""
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


@contextmanager
def opened(file: File) -> Iterator[Image.Image]:
    """The picture, with only its header read. Whatever goes wrong inside names the file."""
    if file.suffix in HEIF and "HEIF" not in _formats():
        import_extra("pillow_heif", f"reading {file.place}")
    try:
        if file.suffix in UNREADABLE - set(Image.EXTENSION):  # a plug-in may have added it
            raise ValueError("Pillow does not read this format; export it as JPEG or PNG")
        with file.open() as stream, Image.open(stream, formats=_formats()) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise ValueError(f"it has more than the limit of {MOST_PIXELS:,} pixels")
            yield picture
    except UnidentifiedImageError:
        raise ValueError(f"{file.place} is damaged or is no picture; mend or remove it") from None
    except Exception as error:  # each decoder has its own ways to report damage
        raise ValueError(f"{file.place} cannot be read: {error}") from error


def is_deep(picture: Image.Image) -> bool:
    """Whether it is grey, with more than 256 levels."""
    return picture.mode.startswith(("I", "F"))


def as_viewed(picture: Image.Image, levels: Levels | None = None) -> Image.Image:
    """In mode L if it is grey and else in mode RGB. A deep one needs its set's `levels`."""
    mode = "L" if picture.mode in GREY else "RGB"
    picture.load()
    ImageOps.exif_transpose(picture, in_place=True)
    profile = picture.info.get("icc_profile")
    if is_deep(picture):
        picture = _eight_bit(picture, levels or Levels(0, 65_535))

    opacity = None
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        opacity = picture.getchannel("A")
    if picture.mode not in ("CMYK", "LAB", mode):
        picture = picture.convert(mode)
    if profile and (to_srgb := _to_srgb(profile, picture.mode)):
        picture = to_srgb.apply(picture)
    if picture.mode != mode:
        picture = picture.convert(mode)
    if opacity is not None:
        picture = Image.composite(picture, Image.new(mode, picture.size, "white"), opacity)
    return picture


def _eight_bit(picture: Image.Image, levels: Levels) -> Image.Image:
    """Pillow's own conversion would clip deep greys at 255, and not scale them."""
    grey = levels.to_bytes(values := np.asarray(picture))
    grey[values == picture.info.get("transparency")] = 255
    return Image.fromarray(grey)


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Like a viewer, ignore a colour profile that is broken or is for another mode."""
    try:
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        return ImageCms.buildTransform(own, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
