"""A user's own pictures, in any number of files, as one set with its labels and conditions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gentools.data.cache import Decoding, cached
from gentools.data.containers import File
from gentools.data.dataset import TAKEN, Dataset
from gentools.data.files import files_in, state_of_source
from gentools.data.framing import decoding_of, extremes_of, survey
from gentools.data.hints import Hints
from gentools.data.levels import Levels, choose_levels
from gentools.data.metadata import described, is_metadata
from gentools.data.readers import READERS, parquet_cells
from gentools.data.records import Record, captions_of, labels_of
from gentools.data.tables import count_pictures, records_in
from gentools.data.transforms import Frame
from gentools.data.viewing import is_picture, our_pixel_limit

MOST_PREVIEWS = 20  # more picture files than this are the data, whatever lies beside them
READABLE = (
    "Pictures are read from PNG, JPEG, TIFF, HEIC, WebP and other picture files, and from .npy, "
    ".npz, .csv and .parquet files."
)


def load_collection(source: Path, hints: Hints, frame: Frame, *, exact: bool = False) -> Dataset:
    name = source.resolve().name

    @contextmanager
    def decode() -> Iterator[Decoding]:
        try:
            with files_in(source) as files, our_pixel_limit():
                yield _decoding(files, replace(hints), frame, name, exact)
        finally:
            parquet_cells.cache_clear()

    asked = filter(None, (hints.levels, sorted(hints.columns.items()), exact))
    key = source.resolve(), hints.split, frame, *asked
    exactly = partial(load_collection, source.resolve(), hints, frame, exact=True)
    return cached(name, key, state_of_source(source), decode, exactly)


def _decoding(files: list[File], hints: Hints, frame: Frame, name: str, exact: bool) -> Decoding:
    records = _records(files, hints, name)
    hints.require_split(name)
    stacks = survey([each.stack or each.file for each in records], exact)
    counts = [len(stack.shapes) for stack in stacks]

    def in_other_splits() -> Iterator[Levels | None]:
        for other in hints.for_each_split():
            with suppress(ValueError):  # it has no such split, or one that is not read is faulty
                sources = [each.stack or each.file for each in _records(files, other, name)]
                yield from extremes_of(survey(sources, exact))

    levels = choose_levels(extremes_of(stacks), hints, name, in_other_splits())
    decoding = decoding_of(stacks, frame, levels, hints, name)

    paired = {}
    for title in dict.fromkeys(title for record in records for title, _ in record.paired):
        others = survey([file for r in records for key, file in r.paired if key == title], exact)
        if [len(stack.shapes) for stack in others] != counts:
            raise ValueError(f"each picture in {name} needs exactly one {title}")
        levels = choose_levels(extremes_of(others), own := Hints(), title)
        hints.notes += own.notes
        like = Frame(decoding.shape[2:], None, frame.crop)
        paired[_as_argument(title)] = decoding_of(others, like, levels, hints, title)

    labels, class_names = labels_of(records, counts, hints, name)
    return replace(
        decoding,
        labels=None if labels is None else labels.tolist(),
        class_names=class_names,
        captions=captions_of(records, counts, hints),
        paired=paired,
        notes=tuple(hints.notes),
    )


def _records(files: list[File], hints: Hints, name: str) -> list[Record]:
    """Of the picture files, unless those are a few previews beside tables that hold more."""
    pictures = [file for file in files if file.suffix not in READERS and is_picture(file)]
    stems = {file.stem for file in pictures}  # a table named like a picture is about that picture
    tables = [
        f for f in files if f.suffix in READERS and f.stem not in stems and not is_metadata(f)
    ]
    if not pictures and not tables:
        raise ValueError(f"{name} holds no pictures.\n{READABLE}")
    if not pictures:
        return records_in(tables, hints, name)
    if len(pictures) <= MOST_PREVIEWS and count_pictures(tables, hints.split) > len(pictures):
        hints.say(f"reading the tables in {name}, and not its {len(pictures):,} picture files")
        return records_in(tables, hints, name)
    if tables:
        hints.say(f"reading the picture files in {name}, and not tables such as {tables[0].place}")
    return described(pictures, files, hints, name)


def _as_argument(title: str) -> str:
    """A condition reaches a network by its name."""
    name = re.sub(r"\W", "_", title.lower(), flags=re.ASCII)
    return name if name.isidentifier() and name not in (*TAKEN, "text") else f"paired_{name}"
