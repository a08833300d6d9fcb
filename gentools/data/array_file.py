"""One `.npz` or `.npy` file as a whole set. It needs no cache, and need not hold pictures."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gentools.data import captions
from gentools.data.arrays import as_pictures, from_imagenet, holds_pictures
from gentools.data.columns import as_labels, as_text, assign
from gentools.data.containers import file_at
from gentools.data.dataset import Dataset
from gentools.data.hints import Hints
from gentools.data.levels import Levels, choose_levels, extremes
from gentools.data.npy import mapped_columns, share
from gentools.data.readers import READERS, Columns

SUFFIXES = (".npz", ".npy")


def load_array_file(path: Path, name: str, hints: Hints) -> Dataset:
    is_npy = path.suffix.lower() == ".npy"
    columns = mapped_columns(path) if is_npy else from_imagenet(READERS[".npz"](file_at(path)))
    table = assign(columns, hints, str(path))
    hints.require_split(name)

    items = np.asarray(table.x)
    if holds_pictures(items, hints, path, latents=is_npy):
        items = as_pictures(items, hints, path)
        if levels := choose_levels(
            [extremes(items, path)], hints, name, _in_other_splits(columns, hints)
        ):
            items = _to_bytes(items, levels)
    elif not (is_npy and items.dtype in (np.float16, np.float32, np.float64)):
        items = items.astype(np.float32)

    labels, class_names = (None, ()) if table.label is None else as_labels(table.label, path)
    data = Dataset(
        share(items if is_npy else np.ascontiguousarray(items)), labels, name, class_names
    )
    if table.text is not None:
        text = captions.to_rows(captions.clipped(as_text(table.text), hints))
        data = replace(data, conditions={"text": text})
    for note in hints.notes:
        warnings.warn(note, stacklevel=2)
    return data


def _in_other_splits(columns: Columns, hints: Hints) -> Iterator[Levels | None]:
    for other in hints.for_each_split():
        with suppress(ValueError):  # it has no such split, or one that is not being read is faulty
            yield extremes(np.asarray(assign(columns, other, "").x), "")


def _to_bytes(pictures: NDArray[Any], levels: Levels) -> NDArray[np.uint8]:
    """A few at a time, since the arithmetic takes eight times their room."""
    result, step = np.empty(pictures.shape, np.uint8), max(1, 2**22 // pictures[0].size)
    for start in range(0, len(pictures), step):
        result[start : start + step] = levels.to_bytes(pictures[start : start + step])
    return result
