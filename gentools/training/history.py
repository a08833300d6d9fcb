"""The record of a run's steps, in a checkpoint and in `metrics.csv`."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from gentools._files import append_whole, write_whole


class Step(NamedTuple):
    """A finished step. `images` and `seconds` are totals since the run began."""

    number: int
    loss: float
    lr: float
    images: int
    seconds: float


def to_table(history: Sequence[Step]) -> Tensor:
    return torch.tensor(history, dtype=torch.float64)


def from_table(table: Tensor) -> list[Step]:
    return [Step(int(n), loss, lr, int(seen), s) for n, loss, lr, seen, s in table.tolist()]


def write_rows(
    path: Path, header: Sequence[str], rows: Sequence[Sequence[object]], kept: int
) -> None:
    """Bring a CSV of numbers up to date, if it is known to hold the first `kept` of the rows."""
    appending = kept > 0 and path.is_file()
    table = rows[kept:] if appending else [header, *rows]
    text = "".join(",".join(map(str, row)) + "\n" for row in table)
    (append_whole if appending else write_whole)(path, text.encode())


def read_columns(path: Path, names: Sequence[str]) -> dict[str, list[float]]:
    """These columns of a CSV of numbers, less any last line that a killed run left unfinished."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")[:-1]
    try:
        rows = list(csv.DictReader(lines))
        return {name: [float(row[name]) for row in rows] for name in names}
    except (KeyError, TypeError, ValueError, csv.Error):
        raise ValueError(
            f"{path} should be numbers with commas between them, under {', '.join(names)}"
        ) from None
