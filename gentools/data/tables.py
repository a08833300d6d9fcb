"""Pictures that lie in tables: array files, CSV or parquet, alone or as the parts of a set."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from gentools.data.arrays import as_pictures, as_stack, from_imagenet, holds_pictures
from gentools.data.columns import ROLES, Table, assign, words_of
from gentools.data.containers import File
from gentools.data.hints import Hints
from gentools.data.layout import in_split
from gentools.data.readers import READERS
from gentools.data.records import Record, rows_of
from gentools.data.splits import of_split, split_of
from gentools.data.stacks import stack_of_array


def records_in(tables: list[File], hints: Hints, name: str) -> list[Record]:
    pairs = _with_labels_beside(_in_split(tables, hints, name))
    records = []
    for file, labels in tqdm(pairs, "reading", delay=1, disable=None, leave=False):
        records += _records(file, labels, hints, alone=len(pairs) == 1)

    several = len(records) > 1 and all(r.stack and len(r.stack.shapes) > 1 for r in records)
    bare = all(r.label is None and not re.search(r"\d", r.file.stem) for r in records)
    if several and bare and len({record.file.parts[:-1] for record in records}) == 1:
        hints.say(f"each file in {name} is read as a class")
        return [each._replace(label=np.array([each.file.stem])) for each in records]
    return records


def count_pictures(tables: list[File], split: str | None) -> int:
    """Beside picture files, a table may well be something else, such as boxes or features."""
    count, quiet = 0, Hints(split)
    for file in tables:
        with suppress(ValueError):
            table = _read(file, None, quiet)
            if isinstance(table.x, list):
                count += len(table.x)
            elif holds_pictures(as_stack(table.x), quiet, "", latents=True):
                count += len(_pictures(table, file, quiet))
    return count


def _in_split(tables: list[File], hints: Hints, name: str) -> list[File]:
    """By the files' names, or else by their folders. A lone train.npy may be doodles of trains."""
    stems = {file.stem for file in tables if split_of(file.stem)}
    if len({*map(split_of, stems)}) > 1:
        chosen = of_split(stems, hints, name)
        return [file for file in tables if file.stem in chosen]
    hints.found_splits |= all(split_of(file.stem) == (hints.split or "") for file in tables)
    return in_split(tables, hints, name)


def _with_labels_beside(tables: list[File]) -> list[tuple[File, File | None]]:
    """`x_train.npy` goes with `y_train.npy`, and `faces.npy` with `faces.labels.npy`."""

    def key(file: File) -> tuple[object, ...]:
        return file.parts[:-1], frozenset(words_of(file.stem)) - ROLES["x"] - ROLES["label"]

    arrays = [file for file in tables if file.suffix == ".npy"]
    labels = {key(file): file for file in arrays if ROLES["label"] & {*words_of(file.stem)}}
    items = [file for file in tables if labels.get(key(file)) is not file]
    if len(labels) != len(items) or labels.keys() != {*map(key, items)}:
        return [(file, None) for file in tables]
    return [(file, labels[key(file)]) for file in items]


def _records(file: File, labels: File | None, hints: Hints, *, alone: bool) -> list[Record]:
    if isinstance((table := _read(file, labels, hints)).x, list):
        return [*rows_of(table)]
    pictures, quiet = _pictures(table, file, hints), replace(hints)
    for rows in (table.label, table.text):
        if rows is not None and rows.shape[:1] != pictures.shape[:1]:
            raise ValueError(f"{file.place} has {len(pictures):,} pictures, but not as many labels")
    again = pictures.view if alone else lambda: _pictures(_read(file, labels, quiet), file, quiet)
    return [Record(file, stack_of_array(pictures, again, file.place), table.label, table.text)]


def _read(file: File, labels: File | None, hints: Hints) -> Table:
    columns = from_imagenet(READERS[file.suffix](file))
    beside = {"arr_1": READERS[".npy"](labels)["arr_0"]} if labels else {}
    return assign(columns | beside, hints, file.place)


def _pictures(table: Table, file: File, hints: Hints) -> NDArray[Any]:
    array = np.asarray(table.x)
    in_rows = table.label is not None or file.suffix not in (".npy", ".npz")
    return as_pictures(array if in_rows else as_stack(array), hints, file.place)
