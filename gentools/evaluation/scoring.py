"""Score samples against real pictures, and score real pictures in the same way."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor

from gentools._arguments import choose, require_count
from gentools._devices import pick_device
from gentools.data import Dataset
from gentools.data.subsets import shuffled_rows
from gentools.evaluation import metrics
from gentools.evaluation.classifiers import digit_classifier, holds_digits, own_classifier
from gentools.evaluation.features import Features, remembered
from gentools.evaluation.floors import floor, matched_floor, set_aside
from gentools.evaluation.nearest import nearest_real
from gentools.evaluation.pretrained import dinov2, inception
from gentools.evaluation.report import Measures, Score
from gentools.evaluation.stream import Batch, Stream
from gentools.parallel.team import ALONE, Team

FEWEST = 4  # precision and recall need each picture's third neighbour
MOST_SEARCHED, MOST_PAIRED = 1000, 10_000  # for the nearest picture, and for precision and recall


def score(
    samples: Batch | Iterable[Batch],
    real: Dataset,
    *,
    features: str = "auto",
    weights: str | Path | None = None,
    reference: int | None = None,
    device: str | torch.device = "auto",
    team: Team = ALONE,
) -> Score:
    """Compare `samples` with `real`: `score(model.sample(1000), data)`.

    `samples` are pictures, a pair of pictures and labels, a `Dataset`, or a stream of batches.
    `features` is "digit-classifier", "classifier", "dinov2" or "inception", and `weights` is a
    local copy of one of the last two. `reference` uses only that many of the real pictures.
    With a `team`, every process passes the same samples, and finds the features of its share.
    """
    if real.kind != "pictures":
        raise ValueError(f"scores are for pictures, and {real.name} holds {real.kind}")
    if reference is not None:
        require_count("reference", reference, most=len(real))
    rows = torch.arange(len(real)) if reference is None else shuffled_rows(real, 0)[:reference]
    if len(rows) < 2 * FEWEST:
        raise ValueError(f"scoring needs at least {2 * FEWEST} real pictures, not {len(rows)}")

    stream = Stream(samples, real, keep=MOST_SEARCHED)
    space = _feature_space(features, real, pick_device(device), weights, team)
    made = space.of(stream, team=team)
    if len(made) < FEWEST:
        raise ValueError(f"scoring needs at least {FEWEST} samples, not {len(made)}")
    parts = (real.items[part] for part in rows.split(space.batch_size * team.world_size))
    key = space.name, space.version, real.shape, real.fingerprint(), reference
    stored = remembered(key, lambda: {"features": space.of(parts, len(rows), team)}, team)
    genuine = stored["features"]

    distances, _ = nearest_real(stream.kept, real)
    measures = _measure(space, made, genuine, stream.labels, distances)
    labels = None if real.labels is None else real.labels[rows].long()
    floor_n = min(len(made), len(rows) // 2)
    return Score(
        **asdict(measures),
        features=space.name,
        n=len(made),
        data=real.name,
        shape=real.shape,
        reference_n=len(rows),
        floor_n=floor_n,
        real=_measure_real(space, genuine, real, rows, floor_n),
        matched_floor=matched_floor(genuine, labels, stream.labels),
    )


def _feature_space(
    name: str, real: Dataset, device: torch.device, weights: str | Path | None, team: Team
) -> Features:
    local = None if weights is None else Path(weights).expanduser()
    spaces: dict[str, Callable[[], Features]] = {
        "auto": lambda: digit_classifier() if holds_digits(real) else own_classifier(real, team),
        "digit-classifier": lambda: replace(
            digit_classifier(), classes=tuple(range(10)) if holds_digits(real) else ()
        ),
        "classifier": lambda: own_classifier(real, team),
        "dinov2": lambda: dinov2(device, local),
        "inception": lambda: inception(device, local),
    }
    make = choose("features", name, spaces)
    if local is not None and name not in ("dinov2", "inception"):
        raise ValueError(f"weights belong to the features 'dinov2' and 'inception', not {name!r}")
    return make()


def _measure(
    space: Features, made: Tensor, genuine: Tensor, labels: Tensor | None, distances: Tensor
) -> Measures:
    logits = None if space.classify is None else space.classify(made)
    accuracy = None
    if logits is not None and labels is not None and set(labels.tolist()) <= set(space.classes):
        read = torch.tensor(space.classes)[logits.argmax(dim=1)]
        accuracy = (read == labels).double().mean().item()

    # How far a neighbour is depends on how many there are, so both sides get the same number.
    paired = min(len(made), len(genuine), MOST_PAIRED)
    generator = torch.Generator().manual_seed(0)
    pair = (x[torch.randperm(len(x), generator=generator)[:paired]] for x in (made, genuine))
    precision, recall = metrics.precision_recall(next(pair), next(pair))
    return Measures(
        frechet=metrics.frechet_distance(made, genuine),
        kid=metrics.kernel_distance(made, genuine),
        inception_score=None if logits is None else metrics.inception_score(logits),
        precision=precision,
        recall=recall,
        nearest=distances.median().item(),
        accuracy=accuracy,
    )


def _measure_real(
    space: Features, genuine: Tensor, real: Dataset, rows: Tensor, n: int
) -> Measures:
    """Set `n` real pictures aside and score them against the rest, as if they were samples."""
    aside = set_aside(len(rows), n, seed=0)
    sought = rows[aside][:: math.ceil(n / MOST_SEARCHED)]
    distances, _ = nearest_real(real.items[sought], real, excluding=sought)
    labels = None if real.labels is None else real.labels[rows[aside]].long()
    with warnings.catch_warnings(action="ignore"):  # the samples have had any warning already
        measures = _measure(space, genuine[aside], genuine[~aside], labels, distances)
    return replace(measures, frechet=floor(genuine, n))
