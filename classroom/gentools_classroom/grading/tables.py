"""CSV files that go through a spreadsheet. Every cell stays text, so no id loses a zero."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

LARGEST = 50 * 2**20
FORMULA = r"(?=\s*[=+\-@]|[\t\r])"  # what a spreadsheet would run


class Table(NamedTuple):
    header: list[str]
    rows: dict[int, list[str]]  # by their numbers in a spreadsheet
    delimiter: str


def read_table(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> Table:
    """`is_header` is given each row's cells in lower case. Titles and empty rows are dropped."""
    if path.stat().st_size > LARGEST:
        raise ValueError(f"{path} is over the limit of 50 MB")
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            rows = [(n, [cell.strip() for cell in row]) for n, row in enumerate(reader, start=1)]
        except csv.Error as error:
            raise ValueError(f"{path}, line {reader.line_num}: {error}") from None
        rows = [(number, row) for number, row in rows if any(row)]
        for place, (_, header) in enumerate(rows[:10]):
            if is_header({cell.casefold() for cell in header}):
                return _squared(path, header, rows[place + 1 :], delimiter)
    raise ValueError(f"{path} has no header like that of {wanted}")


def _squared(
    path: Path, header: list[str], rows: list[tuple[int, list[str]]], delimiter: str
) -> Table:
    filled = [place for place, title in enumerate(header) if title]
    start, end = filled[0], filled[-1] + 1
    for number, row in rows:
        if any(row[:start] + row[end:]):
            raise ValueError(f"{path}, row {number}: there is a cell under no heading")
    squared = {n: (row + [""] * end)[start:end] for n, row in rows if row != header}
    return Table(header[start:end], squared, delimiter)


def csv_text(rows: Iterable[Iterable[str]], delimiter: str = ",") -> str:
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def as_text(cell: str) -> str:
    """With an apostrophe, if it would be taken for a formula."""
    return re.sub(f"^{FORMULA}", "'", cell)


def as_typed(cell: str) -> str:
    return re.sub(f"^'{FORMULA}", "", cell)


def number_in(cell: str) -> float | None:
    """A mark, with a decimal point or comma. `1,000` could be either of two, and is none."""
    is_number = re.fullmatch(r"\d+|\d*\.\d+(E[+-]\d\d)?|\d*,(\d\d?|\d{4,})|0,\d+", cell)
    return float(cell.replace(",", ".")) if is_number else None


def written(points: float) -> str:
    return f"{points:.4f}".rstrip("0").rstrip(".")
