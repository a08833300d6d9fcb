"""The record of a run's steps, and its file `metrics.csv`."""

import csv
import io
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from gentools._tables import decode, parse_table

COLUMNS = ("step", "loss", "lr", "images", "seconds")


@dataclass(frozen=True, slots=True)
class Step:
    """One finished training step.

    Attributes:
        number: counts from 1.
        loss: the mean loss of the batch, or NaN if that was not finite.
        lr: the learning rate.
        images: the number of items seen since the run began.
        seconds: the time spent training since the run began.
        metrics: the named terms of the loss, "validation" if that loss was measured after this
            step, and "skipped" if the step changed no weights.
    """

    number: int
    loss: float
    lr: float
    images: int
    seconds: float
    metrics: Mapping[str, float] = field(default_factory=dict)

    @property
    def skipped(self) -> bool:
        """Whether its loss or gradient was not finite. In fp16, the first few often overflow."""
        return "skipped" in self.metrics

    def with_metrics(self, metrics: Mapping[str, float]) -> Self:
        """A copy that also has these metrics."""
        return replace(self, metrics={**self.metrics, **metrics})

    def as_row(self) -> dict[str, float]:
        """Its row of `metrics.csv`, by column."""
        values = self.number, self.loss, self.lr, self.images, self.seconds
        return {**dict(zip(COLUMNS, values, strict=True)), **self.metrics}

    @classmethod
    def from_row(cls, row: Mapping[str, float]) -> Self:
        """The inverse of `as_row`."""
        number, loss, lr, images, seconds = (row[name] for name in COLUMNS)
        metrics = {name: value for name, value in row.items() if name not in COLUMNS}
        return cls(int(number), loss, lr, int(images), seconds, metrics)


def read_history(path: Path, last: Step) -> list[Step]:
    """Every step up to `last`. Training can go on without lost rows, so they only get a warning."""
    rows = read_rows(path, COLUMNS) if path.is_file() else []
    steps = {int(row["step"]): Step.from_row(row) for row in rows}
    steps[last.number] = last

    numbers = range(1, last.number + 1)
    lost = [number for number in numbers if number not in steps]
    if lost:
        warnings.warn(f"{path} has lost {len(lost):,} steps; their losses are NaN", stacklevel=2)
    for number in lost:
        images = number * last.images // last.number
        seconds = number * last.seconds / last.number
        steps[number] = Step(number, math.nan, math.nan, images, seconds)
    return [steps[number] for number in numbers]


def read_rows(path: Path, needed: Sequence[str]) -> list[dict[str, float]]:
    """Read a table of numbers. Empty cells are left out, but every row has the `needed` ones."""
    # If the trainer was killed while it wrote, the last line is unfinished.
    whole_lines, _, _ = decode(path.read_bytes(), path).rpartition("\n")
    if not whole_lines:
        return []
    table = parse_table(whole_lines, path)
    rows = []
    for row in table.rows:
        cells = {name: text for name, text in zip(table.header, row.cells, strict=True) if text}
        try:
            rows.append({name: float(cells[name]) for name in (*needed, *cells)})
        except (KeyError, ValueError):
            raise ValueError(
                f"{path}, line {row.line}: expected numbers under {', '.join(needed)}.\n"
                "Correct the file, or move it away to do without the earlier rows."
            ) from None
    return rows


def as_csv(rows: Iterable[Mapping[str, float]], columns: Sequence[str], *, header: bool) -> bytes:
    """The rows as lines of CSV. A row may lack some of the columns."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
