"""Turn labels, as people write them, into the numbers that a network takes and their names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gentools.data.dataset import LARGEST_LABEL

NO_LABELS = "To use no labels, give --columns label="
WHOLE_NUMBER = re.compile(r"\d+(\.\d*)?([eE]\+?\d+)?")
FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
# The soft hyphen, zero-width space, direction marks, word joiner, byte-order mark and NUL.
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff\0]")

Numbered = tuple[list[int], tuple[str, ...]]  # A number for each item, and the names of classes.


def label_cells(column: NDArray[Any], where: Callable[[int], str]) -> list[str]:
    """Return a column of labels as text, with "" for an item that has none.

    The column may hold whole numbers, names, or one-hot rows. `where` gives the place of a row,
    for error messages.
    """
    if column.shape[1:] == (1,):  # Keras and pandas save labels as a matrix of one column.
        column = column[:, 0]
    if column.ndim > 1:
        column = _from_one_hot(column, where)
    if column.dtype.kind in "OUS":
        cells = [_label_in(cell, row, where) for row, cell in enumerate(column.tolist())]
        _require_classes(cells, where)
        return cells

    if column.dtype.kind not in "biuf":
        raise ValueError(f"{where(0)}: labels must be whole numbers or text, not {column.dtype}")
    values = column.astype(np.float64)
    if (values == -1).all():  # The hub marks a split whose labels are secret in this way.
        return [""] * len(values)
    valid = (values == values.round()) & (values >= 0) & (values <= LARGEST_LABEL)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"{where(row)}: labels must be whole numbers, 0 to {LARGEST_LABEL:,}, and not "
            f"{values[row]:g}. {NO_LABELS}"
        )
    return [str(number) for number in values.astype(np.int64).tolist()]


def require_labels(cells: Sequence[str], where: Callable[[int], str]) -> bool:
    """Return whether the items have labels. It is an error if only some of them have one."""
    if not any(cells):
        return False
    if "" in cells:
        raise ValueError(f"{where(cells.index(''))} lacks a label. {NO_LABELS}")
    return True


def number_labels(cells: Sequence[str], class_names: tuple[str, ...] = ()) -> Numbered:
    """Number the labels. Whole numbers stay themselves, and anything else is a class name.

    `class_names` are the names of the labels 0, 1, ..., if the source has listed them.
    """
    distinct = set(cells)
    if not all(map(_is_label_number, distinct)):
        return number_names(cells)
    numbers = {cell: int(float(cell)) for cell in distinct}
    if class_names and max(numbers.values()) >= len(class_names):
        raise ValueError(
            f"there are {len(class_names):,} class names, but a label is {max(numbers.values())}"
        )
    return [numbers[cell] for cell in cells], class_names


def number_names(names: Sequence[str]) -> Numbered:
    """Number the classes in the sorted order of their names.

    Names that look the same are one class, which takes their most common spelling.
    """
    counts = Counter(names)
    spellings: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        spellings.setdefault(class_key(name), _tidy(name))
    class_names = tuple(sorted(spellings.values()))
    numbers = {class_key(name): number for number, name in enumerate(class_names)}
    number_of = {name: numbers[class_key(name)] for name in counts}
    return [number_of[name] for name in names], class_names


def class_key(name: str) -> str:
    """Return a value that is equal for names that look the same.

    It ignores how accents are stored, invisible characters, extra spaces, full-width letters, case
    and a final full stop. Names of one or two characters keep their case, since `a` and `A` may be
    two classes.
    """
    name = _tidy(name)
    if len(name) <= 2:
        return name
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", name)).split())


def _is_label_number(cell: str) -> bool:
    if not WHOLE_NUMBER.fullmatch(cell):
        return False
    return float(cell).is_integer() and float(cell) <= LARGEST_LABEL


def _from_one_hot(rows: NDArray[Any], where: Callable[[int], str]) -> NDArray[Any]:
    valid = np.zeros(len(rows), bool)
    if rows.ndim == 2:
        valid = np.isin(rows, (0, 1)).all(axis=1) & ((rows == 1).sum(axis=1) == 1)
    if not valid.all():
        raise ValueError(
            f"{where(int(valid.argmin()))}: an item needs one label, or a one-hot row. {NO_LABELS}"
        )
    return np.asarray(rows.argmax(axis=1))


def _label_in(cell: object, row: int, where: Callable[[int], str]) -> str:
    if isinstance(cell, list):
        if len(cell) > 1:
            raise ValueError(f"{where(row)}: an item needs one label, not {len(cell)}. {NO_LABELS}")
        cell = cell[0] if cell else ""
    return _tidy(cell.decode() if isinstance(cell, bytes) else str(cell))


def _require_classes(cells: list[str], where: Callable[[int], str]) -> None:
    """Refuse a column of measurements, and a column of numbers with one stray word in it."""
    distinct = set(cells) - {""}
    fractions = set(filter(FRACTION.fullmatch, distinct))
    if len(fractions) > len(cells) / 2:
        row = next(row for row, cell in enumerate(cells) if cell in fractions)
        raise ValueError(f"{where(row)}: {cells[row]} is a measurement, not a class. {NO_LABELS}")

    words = {cell for cell in distinct if not WHOLE_NUMBER.fullmatch(cell)}
    if len(words) == 1 and len(distinct) > 3 and words != {"-1"}:
        word = words.pop()
        raise ValueError(
            f"{where(cells.index(word))}: the labels are numbers, but this one is {word!r}"
        )
