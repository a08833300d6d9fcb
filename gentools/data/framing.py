"""Survey pictures of any sizes and depths, then decode them to one shape."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median_low

from tqdm import tqdm

from gentools.data.cache import Decoding
from gentools.data.containers import File
from gentools.data.hints import Hints
from gentools.data.levels import Levels
from gentools.data.stacks import LARGEST_KEPT, Shape, Stack, stack_of_file
from gentools.data.transforms import Frame, Pixels

DEFAULT_SIZE = 64  # when no size is given
EARLY_PIXELS = 80_000_000  # decoded and held while surveying: 320 MB


def survey(sources: Sequence[File | Stack], exact: bool) -> list[Stack]:
    stacks, room = [], EARLY_PIXELS
    for each in tqdm(sources, "checking", delay=1, disable=None, leave=False):
        stack = stack_of_file(each, hold=room > 0, exact=exact) if isinstance(each, File) else each
        stacks.append(stack)
        room -= stack.held
    return stacks


def extremes_of(stacks: list[Stack]) -> list[Levels | None]:
    return [each for stack in stacks for each in stack.extremes]


def settle(frame: Frame, shapes: Sequence[Shape], hints: Hints, name: str) -> Frame:
    """Fill in the channels, and a size if the pictures need one."""
    channels, sizes = {shape[0] for shape in shapes}, {shape[1:] for shape in shapes}
    if frame.channels is None and channels <= {1, 3}:
        frame = replace(frame, channels=max(channels))
    elif frame.channels is None and len(channels) > 1:
        counts = " and ".join(map(str, sorted(channels)))
        raise ValueError(f"the pictures in {name} have {counts} channels; give --channels 1 or 3")
    if frame.size is not None or (len(sizes) == 1 and max(shapes[0][1:]) <= LARGEST_KEPT):
        return frame
    size = min(DEFAULT_SIZE, median_low(min(shape[1:]) for shape in shapes))
    why = "large" if len(sizes) == 1 else "of several sizes"
    hints.say(
        f"the pictures in {name} are {why}, so they are now {size} x {size}; give a size to choose"
    )
    return replace(frame, size=size)


def decoding_of(
    stacks: list[Stack], frame: Frame, levels: Levels | None, hints: Hints, name: str
) -> Decoding:
    shapes = [shape for stack in stacks for shape in stack.shapes]
    frame = settle(frame, shapes, hints, name)

    def pictures() -> Iterator[Pixels]:
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            for start in range(0, len(stacks), 64):
                some = stacks[start : start + 64]
                apply = map if all(stack.held for stack in some) else pool.map
                for decoded in apply(lambda stack: stack.decode(frame, levels), some):
                    yield from decoded

    return Decoding(
        shape=(len(shapes), *frame.shape(shapes[0])),
        pictures=pictures(),
        labels=None,
        rescaled=levels is not None,
        drafted=any(stack.drafts for stack in stacks),
    )
