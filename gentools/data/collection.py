"""A user's own pictures, in a folder or a `.zip`: survey them, then decode them to one shape."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median_low

from PIL import Image
from tqdm import tqdm

from gentools.data.array_files import array_files, pictures_in
from gentools.data.cache import Decoding, cached
from gentools.data.dataset import Dataset
from gentools.data.files import File, files_in, state_of_source
from gentools.data.layout import Layout, arrange
from gentools.data.transforms import Frame, Pixels, to_picture
from gentools.data.viewing import GREY, as_viewed, is_picture, opened, our_pixel_limit

Shape = tuple[int, ...]  # (channel, height, width)

LARGEST_KEPT, DEFAULT_SIZE = 128, 64  # when no size is given
EARLY_PIXELS = 80_000_000  # decoded and held while surveying: 320 MB


def load_collection(source: Path, split: str | None, frame: Frame) -> Dataset:
    name = source.resolve().name

    @contextmanager
    def decode() -> Iterator[Decoding]:
        with files_in(source) as files, our_pixel_limit():
            if pictures := [file for file in files if is_picture(file)]:
                yield _of_pictures(arrange(pictures, split, name), frame, name)
            elif arrays := array_files(files):
                yield _of_arrays(arrange(arrays, split, name), frame, name)
            else:
                raise ValueError(f"{source} holds no pictures, and no .npy or .npz files")

    return cached(name, (source.resolve(), split, frame), state_of_source(source), decode)


def settle(frame: Frame, shapes: list[Shape], name: str) -> tuple[Frame, tuple[str, ...]]:
    """Fill in the channels, and a size if the pictures need one, with a note that says so."""
    frame = replace(frame, channels=frame.channels or max(shape[0] for shape in shapes))
    sizes = {shape[1:] for shape in shapes}
    if frame.size is not None or (len(sizes) == 1 and max(shapes[0][1:]) <= LARGEST_KEPT):
        return frame, ()
    size = min(DEFAULT_SIZE, median_low(min(shape[1:]) for shape in shapes))
    why = "large" if len(sizes) == 1 else "of several sizes"
    note = (
        f"the pictures in {name} are {why}, so they are now {size} x {size}; give a size to choose"
    )
    return replace(frame, size=size), (note,)


def _of_pictures(layout: Layout, frame: Frame, name: str) -> Decoding:
    shapes, early = _survey(layout.files)
    frame, notes = settle(frame, shapes, name)

    def decode(file: File) -> Pixels:
        with opened(file) as picture:
            return frame.fit(as_viewed(picture))

    def pictures() -> Iterator[Pixels]:
        yield from map(frame.fit, early)
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            for start in range(len(early), len(layout.files), 64):
                yield from pool.map(decode, layout.files[start : start + 64])

    return Decoding(
        shape=(len(shapes), *frame.shape(shapes[0])),
        pictures=pictures(),
        labels=layout.labels,
        class_names=layout.class_names,
        notes=layout.notes + notes,
    )


def _survey(files: list[File]) -> tuple[list[Shape], list[Image.Image]]:
    """Every picture's shape, and the first pictures themselves for as long as they are small.

    Opening a small picture costs as much as decoding it, so it pays to do that only once.
    """
    shapes: list[Shape] = []
    early: list[Image.Image] = []
    room = EARLY_PIXELS
    for file in _surveying(files):
        with opened(file) as picture:
            if max(picture.size) <= LARGEST_KEPT:  # it may keep its shape, so turn it upright
                picture = as_viewed(picture)
                room -= picture.width * picture.height + 256  # with its share of bookkeeping
                if room > 0 and len(early) == len(shapes):
                    early.append(picture.copy())
            shapes.append((1 if picture.mode in GREY else 3, picture.height, picture.width))
    return shapes, early


def _of_arrays(layout: Layout, frame: Frame, name: str) -> Decoding:
    shapes: list[Shape] = []
    own_labels: list[int] = []
    by_folder: list[int] = []
    for number, file in enumerate(_surveying(layout.files)):
        stack, labels = pictures_in(file)
        shapes += [stack.shape[1:]] * len(stack)
        own_labels += labels
        by_folder += [] if layout.labels is None else [layout.labels[number]] * len(stack)
        if len(own_labels) not in (0, len(shapes)):
            raise ValueError(f"some files in {name} hold labels and some do not: see {file.place}")

    frame, notes = settle(frame, shapes, name)
    stacks = (pictures_in(file)[0] for file in layout.files)
    return Decoding(
        shape=(len(shapes), *frame.shape(shapes[0])),
        pictures=(frame.fit(to_picture(pixels)) for stack in stacks for pixels in stack),
        labels=own_labels or by_folder or None,
        class_names=() if own_labels else layout.class_names,
        notes=notes if own_labels else layout.notes + notes,
    )


def _surveying(files: list[File]) -> Iterable[File]:
    return tqdm(files, "checking", delay=1, disable=None, leave=False)
