"""The pictures in one file or array: surveyed now, and decoded when the whole set is known."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gentools.data import tiffs
from gentools.data.containers import File
from gentools.data.levels import Levels, extremes
from gentools.data.transforms import Frame, Pixels
from gentools.data.viewing import GREY, as_viewed, is_deep, opened

Shape = tuple[int, ...]  # (channel, height, width)

LARGEST_KEPT = 128  # when no size is given
DRAFTED_FROM = 1_000_000  # pixels


class Stack(NamedTuple):
    shapes: list[Shape]
    extremes: list[Levels | None]
    decode: Callable[[Frame, Levels | None], Iterable[Pixels]]
    held: int = 0  # pixels that it keeps in memory
    drafts: bool = False


def stack_of_array(pictures: NDArray[Any], again: Callable[[], NDArray[Any]], place: str) -> Stack:
    """The array is read `again` when its turn comes, so that only one is ever in memory."""

    def decode(frame: Frame, levels: Levels | None) -> Iterator[Pixels]:
        for each in again():
            yield frame.fit_pixels(
                each if each.dtype == np.uint8 or not levels else levels.to_bytes(each)
            )

    return Stack([pictures.shape[1:]] * len(pictures), [extremes(pictures, place)], decode)


def stack_of_file(file: File, *, hold: bool, exact: bool) -> Stack:
    """Opening a small picture costs as much as decoding it, so it pays to `hold` on to it.

    Unless `exact`, a large JPEG is decoded at a fraction of its size, which is far quicker.
    """
    pages = tiffs.pages_for_pillow(file) if file.suffix in tiffs.SUFFIXES and not exact else [0]
    if pages is None:
        return stack_of_array(tiffs.read(file), lambda: tiffs.read(file), file.place)

    shapes: list[Shape] = []
    found, drafts = [], False
    with opened(file) as source:
        for picture in _pages(source, pages):
            drafts = not exact and picture.format in ("JPEG", "MPO")
            drafts &= picture.width * picture.height >= DRAFTED_FROM
            if deep := is_deep(picture):
                found.append(extremes(np.asarray(picture), "it"))
            if small := max(picture.size) <= LARGEST_KEPT:  # it may keep its shape, so turn it now
                picture = as_viewed(picture)
            shapes.append((1 if picture.mode in GREY else 3, picture.height, picture.width))
        if hold and small and not deep and len(pages) == 1:
            kept = picture.copy()
            held = kept.width * kept.height + 256  # with its share of bookkeeping
            return Stack(shapes, [], lambda frame, _: [frame.fit(kept)], held)

    def decode(frame: Frame, levels: Levels | None) -> list[Pixels]:
        with opened(file) as source:
            if drafts and frame.sides and frame.crop == "centre":  # adm's recipe is a published one
                source.draft(None, (2 * max(frame.sides),) * 2)
            return [frame.fit(as_viewed(picture, levels)) for picture in _pages(source, pages)]

    return Stack(shapes, found, decode, drafts=drafts)


def _pages(source: Image.Image, pages: list[int]) -> Iterator[Image.Image]:
    for page in pages:
        if page:
            source.seek(page)
        yield source
