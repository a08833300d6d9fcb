"""The choice of the real pictures that are scored beside the samples.

Even a perfect model has a Frechet distance above 0, because a finite set gives only an estimate
of its mean and covariance. That distance is called the floor. It depends on the number of
samples and on their classes, so it is measured with real pictures of the same count and labels.

Here a set without labels is treated as one class, with the label 0.
"""

from collections.abc import Mapping
from statistics import fmean

import torch
from torch import Tensor

from gentools.evaluation.classes import class_counts, rows_by_class, scale_counts
from gentools.evaluation.metrics import frechet_distance

# Setting pictures aside leaves fewer to compare them with, which raises their distance. Past
# this fraction of a class, the samples would look better than they are.
MOST_SET_ASIDE = 0.25

# One random choice gives a noisy floor, so several are averaged, unless the features are so many
# that each distance is slow to compute.
REPEATS = 10
MOST_FEATURES_FOR_REPEATS = 128

MOST_FOR_PRECISION_RECALL = 10_000


def frechet_floor(real_features: Tensor, real_labels: Tensor, sample_labels: Tensor) -> float:
    """Return the Frechet distance of real pictures that have the samples' count and labels."""
    distances = []
    for seed in floor_seeds(width=real_features.shape[1]):
        chosen, others = comparison_rows(real_labels, sample_labels, seed)
        distances.append(frechet_distance(real_features[chosen], real_features[others]))
    return fmean(distances)


def floor_seeds(width: int) -> range:
    """Return a seed for each random choice that a floor in `width` features is averaged over."""
    return range(REPEATS if width <= MOST_FEATURES_FOR_REPEATS else 1)


def comparison_rows(real_labels: Tensor, sample_labels: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """Return real rows with the samples' count and labels, and the rows to compare them with.

    If there are enough real pictures, the first are set aside, and the second are the rest.
    Otherwise both are chosen with replacement, within each class (a bootstrap). The second
    then have the count and the labels of the whole real set.
    """
    wanted = class_counts(sample_labels)
    if can_set_aside(real_labels, sample_labels):
        return set_aside(real_labels, wanted, seed)
    generator = torch.Generator().manual_seed(seed)
    chosen = _with_replacement(real_labels, wanted, generator)
    others = _with_replacement(real_labels, class_counts(real_labels), generator)
    return chosen, others


def can_set_aside(real_labels: Tensor, sample_labels: Tensor) -> bool:
    """Return whether every class has enough real pictures to set the samples' number aside."""
    available = class_counts(real_labels)
    wanted = class_counts(sample_labels)
    return all(count <= MOST_SET_ASIDE * available[label] for label, count in wanted.items())


def counts_for_precision_recall(real_labels: Tensor, sample_labels: Tensor) -> dict[int, int]:
    """Return how many pictures of each class precision and recall use, in both columns.

    These measures count a repeated picture as its own neighbour, so they cannot use a bootstrap.
    They use only as many samples as half of the real pictures of each class can match.
    """
    total = min(len(sample_labels), len(real_labels) // 2, MOST_FOR_PRECISION_RECALL)
    wanted = scale_counts(class_counts(sample_labels), total)
    available = class_counts(real_labels)
    return {label: min(count, (available[label] + 1) // 2) for label, count in wanted.items()}


def set_aside(labels: Tensor, counts: Mapping[int, int], seed: int) -> tuple[Tensor, Tensor]:
    """Return random rows with these `counts` of each label, and all the other rows."""
    members = rows_by_class(labels)
    is_chosen = torch.zeros(len(labels), dtype=torch.bool)
    for label, count in counts.items():
        ranks = torch.randperm(len(members[label]), generator=torch.Generator().manual_seed(seed))
        is_chosen[members[label]] = ranks < count
    rows = torch.arange(len(labels))
    return rows[is_chosen], rows[~is_chosen]


def _with_replacement(
    labels: Tensor, counts: Mapping[int, int], generator: torch.Generator
) -> Tensor:
    """Return random rows with these `counts` of each label. A row may be chosen again."""
    members = rows_by_class(labels)
    chosen = []
    for label, count in counts.items():
        picks = torch.randint(len(members[label]), (count,), generator=generator)
        chosen.append(members[label][picks])
    return torch.cat(chosen)
