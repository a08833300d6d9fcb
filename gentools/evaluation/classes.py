"""Class names, and the choice of pictures in given class proportions.

A label is only a position in one data set's list of classes. Between a model, a set of samples
and a set of real pictures, classes are therefore matched by name.
"""

from collections import Counter
from collections.abc import Collection, Mapping

import torch
from torch import Tensor

from gentools.data import Dataset
from gentools.data.subsets import shuffled_rows

MOST_NAMES_LISTED = 5


def name_list(names: Collection[str]) -> str:
    """Return the first few of some class names, for a message."""
    listed = ", ".join(repr(name) for name in sorted(names)[:MOST_NAMES_LISTED])
    if len(names) > MOST_NAMES_LISTED:
        return f"{listed} and {len(names) - MOST_NAMES_LISTED:,} more"
    return listed


def labels_or_zeros(data: Dataset) -> Tensor:
    """Return the labels of `data`. A set without labels is treated as one class."""
    if data.labels is None:
        return torch.zeros(len(data), dtype=torch.long)
    return data.labels.long().cpu()


def class_counts(labels: Tensor) -> dict[int, int]:
    """Return how often each label occurs, in the order of the labels."""
    return dict(sorted(Counter(labels.tolist()).items()))


def rows_by_class(labels: Tensor) -> dict[int, Tensor]:
    """Return the positions at which each label occurs, in the order of the labels."""
    counts = class_counts(labels)
    groups = labels.argsort(stable=True).split(list(counts.values()))
    return dict(zip(counts, groups, strict=True))


def scale_counts(counts: Mapping[int, int], n: int) -> dict[int, int]:
    """Return whole counts that add up to `n`, in the same proportions as `counts`.

    Each count is rounded down, and then those with the largest remainders are rounded up.
    """
    total = sum(counts.values())
    scaled = {label: n * count // total for label, count in counts.items()}
    by_remainder = sorted(counts, key=lambda label: n * counts[label] % total, reverse=True)
    for label in by_remainder[: n - sum(scaled.values())]:
        scaled[label] += 1
    return scaled


def proportional_rows(data: Dataset, n: int, among: Tensor | None = None) -> Tensor:
    """Return `n` random rows of `data` that have its classes in its proportions.

    `among` limits the choice, and the proportions, to those rows. A row is repeated only if
    there are fewer than `n`. The classes take turns, so ten equal classes give the labels
    0, 1, ..., 9, 0, 1, and so on. The same arguments always give the same rows.
    """
    candidates = shuffled_rows(data, seed=0)
    if among is not None:
        candidates = candidates[torch.isin(candidates, among)]
    labels = labels_or_zeros(data)[candidates]
    counts = scale_counts(class_counts(labels), n)

    chosen, turns = [], []
    for label, members in rows_by_class(labels).items():
        turn = torch.arange(counts[label])
        chosen.append(candidates[members[turn % len(members)]])
        turns.append(turn)
    return torch.cat(chosen)[torch.cat(turns).argsort(stable=True)]
