"""Scores for generated lines of text, which need no knowledge of what the lines mean."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

FORMAT = 1


@dataclass(frozen=True)
class LineScore:
    """The fraction of `n` generated lines that are distinct, and that are in the real data.

    If the real data is the training set, `in_data` is the fraction of copies. If it lists every
    valid line, `in_data` is the fraction of valid lines.
    """

    n: int
    distinct: float
    in_data: float

    def __str__(self) -> str:
        return (
            f"Of {self.n:,} lines, {self.distinct:.1%} are distinct, "
            f"and {self.in_data:.1%} are in the data."
        )

    def to_json(self) -> str:
        """Return every field as JSON, with the number of the `format`."""
        return json.dumps({"format": FORMAT, "kind": "sequences", **asdict(self)}, indent=2)


def score_lines(samples: Sequence[str], real: Sequence[str]) -> LineScore:
    """Compare generated lines with the `real` ones."""
    n = len(samples)
    real_lines = set(real)
    in_data = sum(line in real_lines for line in samples)
    return LineScore(n, distinct=len(set(samples)) / n, in_data=in_data / n)
