"""The result of scoring, as a table for people and as JSON for programs."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

FORMAT = 2  # docs/scores.md says how it differs from format 1.

ReferenceRole = Literal["training set", "held-out split"]

ROLE_NOTES: dict[ReferenceRole, str] = {
    "training set": "The real pictures are the model's training set, so copies would score well.",
    "held-out split": "The real pictures are a held-out split.",
}

# Each row of the table: the field, its title, and the format of its numbers.
ROWS = (
    ("frechet", "Frechet distance", ".2f"),
    ("kid", "kernel distance", ".4f"),
    ("inception_score", "classifier score", ".2f"),
    ("precision", "precision", ".1%"),
    ("recall", "recall", ".1%"),
    ("nearest", "nearest real picture", ".1f"),
    ("accuracy", "read as asked", ".1%"),
)
# The published names are used only in Inception's features, where they are comparable.
INCEPTION_TITLES = {"frechet": "FID", "kid": "KID", "inception_score": "Inception Score"}


@dataclass(frozen=True, kw_only=True)
class Measures:
    """The measures of one set of pictures.

    A measure is None if the features, the labels or the number of pictures cannot give it.
    """

    frechet: float | None
    kid: float
    inception_score: float | None
    precision: float | None
    recall: float | None
    nearest: float  # The median distance to the nearest real picture, in grey levels.
    accuracy: float | None  # The fraction that the classifier assigns to the class asked for.


@dataclass(frozen=True, kw_only=True)
class BitsPerDimension:
    """The average cost of storing one value of `n` real pictures, in bits."""

    model: float
    gaussian: float  # The baseline, which fits a Gaussian to each pixel of those pictures.
    n: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Score(Measures):
    """The measures of `n` samples, against `reference_n` real pictures. Print it to see a table.

    `real` holds the same measures for real pictures with the samples' count and labels, which is
    what a perfect model would score. `floor` is their Frechet distance. `notes` say what limits
    the comparison, such as too few pictures for a Frechet distance.
    """

    features: str
    n: int
    data: str
    shape: tuple[int, ...]
    reference_n: int
    floor_n: int  # The number of pictures in `real`.
    real: Measures
    matched_floor: float | None  # The same as `floor`, but None if the samples have no labels.
    bits_per_dimension: BitsPerDimension | None = None  # Only for a model that has a density.
    reference_role: ReferenceRole | None = None  # What the real pictures are to the model.
    notes: tuple[str, ...] = ()

    @property
    def floor(self) -> float | None:
        """The Frechet distance of real pictures with the samples' count and labels."""
        return self.real.frechet

    def to_json(self) -> str:
        """Return every field as JSON, with the `floor` and the number of the `format`."""
        return json.dumps({"format": FORMAT, "floor": self.floor, **asdict(self)}, indent=2)

    def __repr__(self) -> str:
        samples, real = f"{self.n:,} samples", f"{self.floor_n:,} real"
        lines = [
            f"Against {self.reference_n:,} of {self.data} at {self.shape}, "
            f"in {self.features} features:",
            f"{'':22}{samples:>16}{real:>16}",
        ]
        for name, title, style in ROWS:
            if self.features == "inception":
                title = INCEPTION_TITLES.get(name, title)
            of_samples, of_real = getattr(self, name), getattr(self.real, name)
            if of_samples is not None:
                lines.append(f"{title:22}{of_samples:>16{style}}{of_real:>16{style}}")

        if self.matched_floor is not None:
            lines.append("The real column has the same labels as the samples.")
        if self.reference_role is not None:
            lines.append(ROLE_NOTES[self.reference_role])
        return "\n".join([*lines, *self.notes, *self._lines_about_bits()])

    def _lines_about_bits(self) -> list[str]:
        bits = self.bits_per_dimension
        if bits is None:
            return []
        lines = [
            f"{bits.n:,} real pictures take {bits.model:.2f} bits per dimension, and "
            f"{bits.gaussian:.2f} under a Gaussian for each pixel."
        ]
        if bits.model > bits.gaussian:
            lines.append("For fewer bits, train a flow with --noise-std 0 --precision fp32.")
        return lines
