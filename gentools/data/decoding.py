"""Decode many pictures to one shape, in two passes.

The first pass, `survey`, finds the shape and the range of values of every picture. From those,
the size, the channels and the levels of the whole set are chosen. The second pass decodes.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from gentools.data import pictures
from gentools.data.cache import Decoding
from gentools.data.containers import File
from gentools.data.hints import Hints
from gentools.data.levels import SIXTEEN_BITS, Levels, value_range
from gentools.data.transforms import Frame, Pixels

Shape = tuple[int, ...]  # (channel, height, width)

LARGEST_KEPT = 128  # Without a size, pictures that share a size up to this one keep it.
DEFAULT_SIZE = 64  # Without a size, all other pictures get this one.
DRAFTED_FROM = 1_000_000  # A JPEG with this many pixels is decoded at a fraction of its size.
MOST_HELD = 80_000_000  # This many pixels, or 320 MB, may stay in memory between the passes.


class Stack(NamedTuple):
    """The pictures in one file or array, after the first pass."""

    shapes: list[Shape]
    ranges: list[Levels | None]  # The least and greatest values of those that are not bytes.
    decode: Callable[[Frame, Levels | None], Iterable[Pixels]]
    held_pixels: int = 0  # How many it keeps in memory.
    is_drafted: bool = False  # See `DRAFTED_FROM`.


def survey(sources: Sequence[File | Stack], exact: bool) -> list[Stack]:
    """Do the first pass over picture files. With `exact`, none of them will be drafted."""
    stacks, room = [], MOST_HELD
    for source in tqdm(sources, "checking", delay=1, disable=None, leave=False):
        if isinstance(source, File):
            source = _stack_of_file(source, may_hold=room > 0, exact=exact)
        stacks.append(source)
        room -= source.held_pixels
    return stacks


def ranges_of(stacks: list[Stack]) -> list[Levels | None]:
    """List the ranges of values of all the stacks."""
    return [each for stack in stacks for each in stack.ranges]


def stack_of_array(
    array: NDArray[Any], read_again: Callable[[], NDArray[Any]], place: str
) -> Stack:
    """Survey an array of pictures. It is read again to decode it, so it need not stay in memory."""

    def decode(frame: Frame, levels: Levels | None) -> Iterator[Pixels]:
        for picture in read_again():
            if picture.dtype != np.uint8 and levels:
                picture = levels.to_bytes(picture)
            yield frame.fit_pixels(picture)

    return Stack([array.shape[1:]] * len(array), [value_range(array, place)], decode)


def complete_frame(frame: Frame, shapes: Sequence[Shape], hints: Hints, name: str) -> Frame:
    """Choose the channels if the user did not, and also a size if the pictures need one."""
    channels = {shape[0] for shape in shapes}
    if frame.channels is None and channels <= {1, 3}:
        frame = replace(frame, channels=max(channels))
    elif frame.channels is None and len(channels) > 1:
        counts = " and ".join(map(str, sorted(channels)))
        raise ValueError(f"the pictures in {name} have {counts} channels; give --channels 1 or 3")

    sizes = {shape[1:] for shape in shapes}
    if frame.size is not None or (len(sizes) == 1 and max(shapes[0][1:]) <= LARGEST_KEPT):
        return frame
    size = min(DEFAULT_SIZE, median_low(min(shape[1:]) for shape in shapes))
    why = "large" if len(sizes) == 1 else "of several sizes"
    hints.say(
        f"the pictures in {name} are {why}, so they are now {size} x {size}; give a size to choose"
    )
    return replace(frame, size=size)


def plan_decoding(
    stacks: list[Stack], frame: Frame, levels: Levels | None, hints: Hints, name: str
) -> Decoding:
    """Prepare the second pass. Pictures are decoded only when the result's `items` are iterated."""
    shapes = [shape for stack in stacks for shape in stack.shapes]
    frame = complete_frame(frame, shapes, hints, name)

    def decode_all() -> Iterator[Pixels]:
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            for start in range(0, len(stacks), 64):
                chunk = stacks[start : start + 64]
                # Threads would only slow down small pictures that are already in memory.
                apply = map if all(stack.held_pixels for stack in chunk) else pool.map
                for decoded in apply(lambda stack: stack.decode(frame, levels), chunk):
                    yield from decoded

    return Decoding(
        shape=(len(shapes), *frame.shape(shapes[0])),
        items=decode_all(),
        is_drafted=any(stack.is_drafted for stack in stacks),
    )


def _stack_of_file(file: File, *, may_hold: bool, exact: bool) -> Stack:
    """Survey a picture file. Opening a small one costs as much as decoding it, so it is held."""
    pages: list[int] | None = [0]
    if file.suffix in pictures.TIFF_SUFFIXES and not exact:
        pages = pictures.tiff_pages_for_pillow(file)
    if pages is None:
        stack = pictures.read_tiff_stack(file)
        return stack_of_array(stack, lambda: pictures.read_tiff_stack(file), file.place)

    shapes: list[Shape] = []
    ranges: list[Levels | None] = []
    with pictures.open_picture(file) as source:
        is_jpeg = source.format in ("JPEG", "MPO")
        is_drafted = is_jpeg and not exact and source.width * source.height >= DRAFTED_FROM
        is_deep_colour = pictures.is_deep_colour_png(source)
        if is_deep_colour:
            ranges.append(_range_of_deep_colours(file))
        for picture in _seek_pages(source, pages):
            if pictures.is_deep_grey(picture):
                ranges.append(value_range(np.asarray(picture), "it"))
            is_small = max(picture.size) <= LARGEST_KEPT
            if is_small:  # It may keep its size, so its height and width must be the upright ones.
                picture = pictures.as_viewed(picture)
            channels = 1 if picture.mode in pictures.GREY_MODES else 3
            shapes.append((channels, picture.height, picture.width))
        if may_hold and is_small and not ranges and len(pages) == 1:
            held = picture.copy()
            cost = held.width * held.height + 256  # Python's own objects take some memory too.
            return Stack(shapes, [], lambda frame, _: [frame.fit(held)], cost)

    def decode(frame: Frame, levels: Levels | None) -> list[Pixels]:
        with pictures.open_picture(file) as source:
            # The "adm" crop follows a published recipe, which starts from the full picture.
            if is_drafted and frame.sides and frame.crop == "centre":
                side = 2 * max(frame.sides)
                source.draft(None, (side, side))
            if is_deep_colour and levels and levels != SIXTEEN_BITS:
                pictures.scale_deep_colours(source, file, levels)
            viewed = (pictures.as_viewed(page, levels) for page in _seek_pages(source, pages))
            return [frame.fit(picture) for picture in viewed]

    return Stack(shapes, ranges, decode, is_drafted=is_drafted)


def _range_of_deep_colours(file: File) -> Levels | None:
    """A colour PNG that uses the top of its 16 bits is a photograph, and is not stretched."""
    found = value_range(pictures.deep_colour_values(file), "it")
    return SIXTEEN_BITS if found and found.white >= 2**14 else found


def _seek_pages(source: Image.Image, pages: list[int]) -> Iterator[Image.Image]:
    for page in pages:
        if page:
            source.seek(page)
        yield source
