"""A TIFF may be a photograph, or a stack of scans of any depth with any number of channels."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gentools.data.containers import File
from gentools.data.readers import reading

SUFFIXES = (".tif", ".tiff")
DEEP_GREYS = ("uint16", "int16", "int32", "float32")  # those that Pillow keeps whole


def pages_for_pillow(file: File) -> list[int] | None:
    """Its pages, without thumbnails. None if Pillow, which knows profiles, would lose values."""
    import tifffile

    try:
        with file.open() as stream, tifffile.TiffFile(stream, name=file.parts[-1]) as tiff:
            page, axes = tiff.pages.first, tiff.series[0].axes
            pages = [
                each.index for each in tiff.pages if not getattr(each, "is_reduced", False)
            ] or [0]
            one_ifd = tiff.series[0].size > page.size * len(tiff.pages)
    except Exception:  # it may be another kind of picture. If it is damaged, Pillow will say so.
        return [0]
    bands = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and page.samplesperpixel > 2
    fits = str(page.dtype) in ("bool", "uint8", *DEEP_GREYS * (page.samplesperpixel == 1))
    unmarked = page.samplesperpixel > 1 and 0 in page.extrasamples
    if fits and not (bands or unmarked or one_ifd or "C" in axes):
        return pages
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        warnings.warn(
            "some TIFF files may lose depth or channels, since their compression needs "
            "imagecodecs. Run: python -m pip install imagecodecs",
            stacklevel=2,
        )
        return pages
    return None


def read(file: File) -> NDArray[Any]:
    """As (n, channel, height, width). Depth, time and any other axis count as further pictures."""
    import tifffile

    with file.open() as stream, reading(file.place, "TIFF"):
        with tifffile.TiffFile(stream, name=file.parts[-1]) as tiff:
            stacks = [(series.asarray(), series.axes) for series in tiff.series]
        return np.concatenate([_arranged(*each) for each in stacks])


def _arranged(array: NDArray[Any], axes: str) -> NDArray[Any]:
    order = sorted(range(array.ndim), key=lambda axis: "CSYX".find(axes[axis]))
    channels = np.prod([array.shape[axes.index(axis)] for axis in "CS" if axis in axes], dtype=int)
    array = array.transpose(order)
    return array.reshape(-1, channels, *array.shape[-2:])
