"""Score handwritten digits with the bundled classifier."""

from dataclasses import dataclass
from functools import cache
from statistics import fmean

import torch
from safetensors.torch import load_file
from torch import Tensor

from gentools._places import ASSETS
from gentools.data import Dataset, to_float, to_uint8
from gentools.evaluation.frechet import frechet_distance
from gentools.models.classifier import Classifier

FEATURES = "digit-classifier"
FLOOR_DRAWS = 10


@dataclass(frozen=True, kw_only=True)
class DigitScore:
    """`frechet` is to be read against `floor`, which is what `n` real digits score."""

    features: str
    n: int
    frechet: float
    floor: float
    accuracy: float | None  # the share read as the digit asked for, if any was asked for

    def __str__(self) -> str:
        read = "" if self.accuracy is None else f"{self.accuracy:.1%} read as the digit asked for\n"
        return (
            f"{read}Frechet distance {self.frechet:.2f}, where real digits score {self.floor:.2f} "
            f"({self.n:,} samples, {self.features} features)"
        )


@cache
def _classifier() -> Classifier:
    with torch.device("meta"):  # no random weights to draw, only to throw away
        classifier = Classifier(channels=1, classes=10)
    classifier.load_state_dict(load_file(ASSETS / f"{FEATURES}.safetensors"), assign=True)
    return classifier.eval().requires_grad_(False)


def _features(images: Tensor) -> Tensor:
    if images.shape[1:] not in ((1, 28, 28), (3, 28, 28)):
        raise ValueError(f"digits must have shape (n, 1 or 3, 28, 28), not {tuple(images.shape)}")
    # Rounding to grey levels first gives floats the same score as the files saved from them.
    batches = (to_float(to_uint8(batch)).mean(1, keepdim=True) for batch in images.split(250))
    return torch.cat([_classifier().features(batch) for batch in batches])


def read_digits(images: Tensor) -> Tensor:
    """The digit that the classifier sees in each picture, light on dark."""
    logits: Tensor = _classifier().head(_features(images))
    return logits.argmax(dim=1)


def score_digits(images: Tensor, labels: Tensor | None, real: Dataset) -> DigitScore:
    """Compare `images`, which were asked to show `labels`, with `real` digits.

    Even real digits do not score 0, because n of them only sketch their distribution. So n real
    digits are set aside, and both they and `images` are compared with the rest. Both distances
    are averaged over several such splits.
    """
    n = len(images)
    if 2 * n > len(real):
        raise ValueError(f"scoring {n:,} samples needs {2 * n:,} real digits, not {len(real):,}")
    if labels is not None and labels.shape != (n,):
        raise ValueError(f"{n} pictures need {n} labels, not shape {tuple(labels.shape)}")
    made, genuine = _features(images), _features(real.items)

    generator = torch.Generator().manual_seed(0)
    distances, floors = [], []
    for _ in range(FLOOR_DRAWS):
        shuffled = genuine[torch.randperm(len(real), generator=generator)]
        distances.append(frechet_distance(made, shuffled[n:]))
        floors.append(frechet_distance(shuffled[:n], shuffled[n:]))

    accuracy = None if labels is None else (read_digits(images) == labels.cpu()).sum().item() / n
    return DigitScore(
        features=FEATURES, n=n, frechet=fmean(distances), floor=fmean(floors), accuracy=accuracy
    )
