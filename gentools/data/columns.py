"""Which of a table's columns holds the items, which the labels, and which the captions."""

import re
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gentools.data.containers import File
from gentools.data.dataset import LARGEST_LABEL
from gentools.data.hints import Hints
from gentools.data.readers import Column, Columns
from gentools.data.splits import of_split, split_of, without_split

ROLES = {
    "x": {"arr_0", "x", "image", "images", "img", "imgs", "pictures", "pixels", "data"},
    "label": {"arr_1", "y", "label", "labels", "target", "targets", "class", "category", "digit"},
    "text": {"text", "texts", "caption", "captions", "prompt", "description"},
}


class Table(NamedTuple):
    x: Column
    label: NDArray[Any] | None
    text: NDArray[Any] | None
    paired: dict[str, list[File]]


def words_of(name: str) -> list[str]:
    """Without any split, so that `x_train` and `Test X` are both just x."""
    return re.findall(r"arr_\d+|[^\W_]+", without_split(name).lower())


def assign(columns: Columns, hints: Hints, place: str) -> Table:
    if in_splits := [name for name in columns if split_of(name)]:
        others = {*in_splits} - of_split(in_splits, hints, place)
        columns = {name: rows for name, rows in columns.items() if name not in others}
    names = {role: _column_for(role, columns, hints, place) for role in ROLES}
    if names["x"] is None:
        raise ValueError(
            f"{place} holds {', '.join([*columns][:8]) or 'nothing'}, and no column of pictures"
        )
    x, label, text = (None if name is None else columns[name] for name in names.values())
    assert x is not None
    rest = {name: rows for name, rows in columns.items() if name not in names.values()}
    paired = {name: rows for name, rows in rest.items() if isinstance(rows, list)}
    if isinstance(label, list) or isinstance(text, list):
        raise ValueError(f"{place}: a column of pictures cannot be read as labels or text")

    if not columns.keys() <= {"arr_0", "arr_1", "text"}:
        read = [f"{name} as {role}" for role, name in names.items() if name]
        left = (
            f", and not {', '.join(unused[:8])}" if (unused := sorted({*rest} - {*paired})) else ""
        )
        hints.say(f"reading {', '.join([*read, *paired])}{left}; to choose, give --columns")
    return Table(x, label, text, paired)


def _column_for(role: str, columns: Columns, hints: Hints, place: str) -> str | None:
    """The one that is named so, else the one with such a word, else the only one that could be."""
    if (given := hints.columns.get(role)) is not None:
        fits = [name for name in columns if words_of(name) == words_of(given)]
        if given and not fits:
            raise ValueError(f"{place} has no column {given!r}, only {', '.join(columns)}")
        return fits[0] if given else None

    taken = [words_of(name) for name in hints.columns.values()]
    able = [name for name in columns if name == "arr_0" or _could_be(role, columns[name])]
    able = [name for name in able if words_of(name) not in taken]
    named = [name for name in able if "_".join(words_of(name)) in ROLES[role]]
    worded = [name for name in able if _last_word(name) in ROLES[role] - {"x", "y"}]
    fits = named or worded or (able if role == "x" else [])
    if len(fits) > 1:
        raise ValueError(
            f"{place}: any of {', '.join(fits)} could be {role}. "
            f"Choose, as with --columns {role}={fits[0]}"
        )
    return fits[0] if fits else None


def _last_word(name: str) -> str:
    """Of `fine_label`, and also of `label_name`."""
    return next((word for word in words_of(name)[::-1] if word not in ("name", "id", "idx")), "")


def _could_be(role: str, rows: Column) -> bool:
    if isinstance(rows, list):
        return role == "x"
    if role == "x":
        return rows.ndim >= 2 and rows.dtype.kind in "biuf"
    return rows.ndim <= 2 if role == "label" else rows.dtype.kind in "OUS"


def as_labels(array: NDArray[Any], place: object) -> tuple[Tensor | None, tuple[str, ...]]:
    """Numbers and their names, from numbers, words, or rows of zeros with a single one."""
    if array.shape[1:] == (1,):  # a column, as Keras and pandas give
        array = array[:, 0]
    if array.ndim == 2:
        if not (np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()):
            raise ValueError(
                f"{place}: an item needs one label, or a one-hot row. To do without labels, "
                "give --columns label="
            )
        array = array.argmax(axis=1)
    if array.dtype.kind in "OUS":
        return _from_words(as_text(array), place)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{place}: labels must be whole numbers or text, not {array.dtype}")
    if array.size and (array == -1).all():  # as the hub marks a split whose labels are secret
        return None, ()
    return torch.tensor(array.astype(np.float64 if array.dtype.kind == "f" else np.int64)), ()


def _from_words(words: list[str], place: object) -> tuple[Tensor, tuple[str, ...]]:
    """Whole numbers stay themselves, however they are spelled. Anything else is a name."""
    if "" in words:
        raise ValueError(f"{place}: item {words.index('') + 1:,} has no label")
    kinds = {*words}
    odd = {word for word in kinds if not re.fullmatch(r"\d+(\.\d*)?([eE]\+?\d+)?", word)}
    if len(odd) == 1 and len(kinds) > 3 and (word := min(odd)) != "-1":
        number = words.index(word) + 1
        raise ValueError(
            f"{place}: the labels are numbers, but that of item {number:,} is {word!r}"
        )
    if odd or not all(float(w).is_integer() and float(w) <= LARGEST_LABEL for w in kinds):
        return numbered(words)
    return torch.tensor([int(float(word)) for word in words]), ()


def numbered(classes: list[str]) -> tuple[Tensor, tuple[str, ...]]:
    """In the sorted order of their names."""
    numbers = {name: number for number, name in enumerate(sorted({*classes}))}
    return torch.tensor([numbers[name] for name in classes]), tuple(numbers)


def as_text(array: NDArray[Any]) -> list[str]:
    return [each.decode() if isinstance(each, bytes) else str(each) for each in array.ravel()]
