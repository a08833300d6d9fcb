"""A CSV file as columns of text. A long run of numbered columns becomes one array of pixels."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gentools.data.containers import File

Row = tuple[int, list[str]]  # its line, and its cells
FEWEST_PIXELS = 64
NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def read_csv(file: File) -> dict[str, NDArray[Any]]:
    text = file.text()
    lines = text[: 2**18].splitlines()[:12]
    delimiter = max(",;\t", key=lambda mark: sum(mark in line for line in lines))
    header, rows = _table(text, delimiter, file)
    family = Counter(map(_pattern, filter(None, header))).most_common(1)
    numbered = family[0][0] if family and family[0][1] >= FEWEST_PIXELS else None
    pixel_places = [i for i, title in enumerate(header) if _pattern(title) == numbered]
    places = {title: i for i, title in enumerate(header) if title and _pattern(title) != numbered}

    pixels, cells = [], []
    for line, row in rows:
        if row == header:
            continue
        if any(row[len(header) :]):
            raise ValueError(f"{file.place}, line {line}: there is a cell under no heading")
        row += [""] * (len(header) - len(row))
        cells.append([row[i] for i in places.values()])
        try:
            pixels.append(np.array([row[i] for i in pixel_places], np.float32))
        except ValueError as error:
            cause = str(error).rpartition(": ")[2]
            raise ValueError(f"{file.place}, line {line}: {cause} is not a pixel's value") from None
    if not cells:
        raise ValueError(f"{file.place} has no rows")
    columns = dict(zip(places, np.array(cells, dtype=object).T, strict=True))
    return columns | ({"pixels": np.stack(pixels)} if pixel_places else {})


def _table(text: str, delimiter: str, file: File) -> tuple[list[str], Iterator[Row]]:
    """The header and the rows below it. A title or a note above it fills fewer cells."""
    rows = _rows(text, delimiter, file)
    top = [*islice(rows, 12)]
    most = max((_filled(row) for _, row in top), default=0)
    while top and _filled(top[0][1]) < max(min(2, most), most / 2):
        del top[0]
    first = [cell for cell in top[0][1] if cell] if top else []
    if len(first) < FEWEST_PIXELS or not all(map(NUMBER.fullmatch, first)):
        return top[0][1] if top else [], chain(top[1:], rows)
    counts = first == [*map(str, range(len(first)))]  # the header that pandas makes up
    return _made_up(top[0][1], [row for _, row in top[counts:]]), chain(top[counts:], rows)


def _made_up(first: list[str], rows: list[list[str]]) -> list[str]:
    """With one cell more than a square, the label is first, or last if the first never changes."""
    places = [i for i, cell in enumerate(first) if cell]
    header = [f"pixel{i}" if cell else "" for i, cell in enumerate(first)]
    if isqrt(len(places) - 1) ** 2 == len(places) - 1:
        start, end = ({"".join(row[i : i + 1]) for row in rows} for i in (places[0], places[-1]))
        header[places[-1] if len(start) == 1 < len(end) else places[0]] = "label"
    return header


def _rows(text: str, delimiter: str, file: File) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"{file.place}, line {reader.line_num}: {error}") from None


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _pattern(title: str) -> str:
    return re.sub(r"\d+", "0", title.lower())
