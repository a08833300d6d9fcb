"""The record of a run's steps, which is `metrics.csv`."""

import csv
import io
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

COLUMNS = ("step", "loss", "lr", "images", "seconds")


class _Row(NamedTuple):
    number: int
    loss: float
    lr: float
    images: int
    seconds: float


class Step(_Row):
    """A finished step. `images` and `seconds` are totals since the run began.

    `metrics` has the named terms of its loss, "validation" if that was measured after it, and
    "skipped" if it changed no weights.
    """

    metrics: Mapping[str, float] = {}  # not a field, so a step still unpacks into five

    @property
    def skipped(self) -> bool:
        """Whether its loss or gradient overflowed. In fp16, the first few gradients often do."""
        return "skipped" in self.metrics

    def with_metrics(self, metrics: Mapping[str, float]) -> Self:
        step = type(self)(*self)
        step.metrics = {**self.metrics, **metrics}
        return step

    def as_row(self) -> dict[str, float]:
        return {**dict(zip(COLUMNS, self, strict=True)), **self.metrics}

    @classmethod
    def from_row(cls, row: Mapping[str, float]) -> Self:
        number, loss, lr, images, seconds = (row[name] for name in COLUMNS)
        metrics = {name: value for name, value in row.items() if name not in COLUMNS}
        return cls(int(number), loss, lr, int(images), seconds).with_metrics(metrics)


def read_history(path: Path, last: Step) -> list[Step]:
    """Every step up to `last`. The weights do not need them, so lost ones are no obstacle."""
    rows = read_rows(path, COLUMNS) if path.is_file() else []
    known = {int(row["step"]): Step.from_row(row) for row in rows} | {last.number: last}
    numbers = range(1, last.number + 1)
    if lost := [n for n in numbers if n not in known]:
        warnings.warn(f"{path} has lost {len(lost):,} steps; their losses are NaN", stacklevel=2)
    for n in lost:
        images, seconds = n * last.images // last.number, n * last.seconds / last.number
        known[n] = Step(n, math.nan, math.nan, images, seconds)
    return [known[n] for n in numbers]


def read_rows(path: Path, needed: Sequence[str]) -> list[dict[str, float]]:
    """A CSV of numbers, less its empty cells and any last line that a kill left unfinished."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")[:-1]
    try:
        cells = (
            {name: text for name, text in row.items() if text} for row in csv.DictReader(lines)
        )
        return [{name: float(row[name]) for name in (*needed, *row)} for row in cells if row]
    except (KeyError, TypeError, ValueError, csv.Error):
        raise ValueError(
            f"{path} should be numbers with commas between them, under {', '.join(needed)}.\n"
            "Save it so again, or move it away to do without the earlier rows."
        ) from None


def as_csv(rows: Iterable[Mapping[str, float]], columns: Sequence[str], *, header: bool) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
