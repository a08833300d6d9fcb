"""What one file, or one row of a table, adds to a set; and the labels and captions of them all."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from gentools.data.captions import clipped
from gentools.data.columns import Table, as_labels, as_text, numbered
from gentools.data.containers import File
from gentools.data.hints import Hints
from gentools.data.layout import class_folders
from gentools.data.stacks import Stack


class Record(NamedTuple):
    """A label or a caption is one for all of the record's pictures, or one for each."""

    file: File
    stack: Stack | None = None  # None if the file is itself a picture
    label: NDArray[Any] | None = None
    text: NDArray[Any] | None = None
    paired: tuple[tuple[str, File], ...] = ()


def rows_of(table: Table) -> Iterator[Record]:
    """For a table whose pictures are files."""

    def cell(column: NDArray[Any] | None, row: int) -> NDArray[Any] | None:
        return None if column is None else column[row : row + 1]

    for row, file in enumerate(table.x):
        paired = tuple((name, files[row]) for name, files in table.paired.items())
        yield Record(file, None, cell(table.label, row), cell(table.text, row), paired)


def labels_of(
    records: list[Record], counts: list[int], hints: Hints, name: str
) -> tuple[Tensor | None, tuple[str, ...]]:
    """Those in the tables, or else the folders' names. `counts` are each record's pictures."""
    given = [record.label for record in records if record.label is not None]
    if hints.columns.get("label") == "":
        return None, ()
    if not given:
        folders = class_folders([record.file for record in records], hints, name)
        return (None, ()) if folders is None else numbered(np.repeat(folders, counts).tolist())
    for record in records:
        if record.label is None or "" in record.label.tolist():
            place = record.file.place
            raise ValueError(f"{place} lacks a label; to use none, give --columns label=")
    labels, names = as_labels(_one_each(given, counts), name)
    about: Any = given[0].dtype.metadata or {}  # where a parquet file's class names are kept
    return labels, () if labels is None else tuple(about.get("names") or names)


def captions_of(records: list[Record], counts: list[int], hints: Hints) -> list[str] | None:
    if all(record.text is None for record in records):
        return None
    texts = [np.array([""], object) if each.text is None else each.text for each in records]
    return clipped(as_text(_one_each(texts, counts)), hints)


def _one_each(columns: list[NDArray[Any]], counts: list[int]) -> NDArray[Any]:
    pairs = zip(columns, counts, strict=True)
    return np.concatenate([rows.repeat(count // len(rows), axis=0) for rows, count in pairs])
