"""Matching the classes of two data sets or models by their names."""

from collections import Counter
from dataclasses import replace
from typing import Protocol

import torch

from gentools.data.dataset import Dataset
from gentools.data.labels import class_key


class HasClasses(Protocol):
    """A data set, a model or a run's config."""

    @property
    def classes(self) -> tuple[int, ...]:
        """The numbers of its classes."""

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names of classes 0, 1, 2 and so on, or nothing if they have only numbers."""


def names_by_class(owner: HasClasses) -> dict[int, str]:
    """The name of each class. A class without a name is called by its number."""
    if owner.class_names:
        return {number: owner.class_names[number] for number in owner.classes}
    return {number: str(number) for number in owner.classes}


def labels_by_name(owner: HasClasses) -> dict[str, int]:
    """The number of each class, by its name in one spelling: "Cat" as "cat", and "03" as "3"."""
    names = names_by_class(owner)
    keys = {
        number: str(int(name)) if name.isdecimal() else class_key(name)
        for number, name in names.items()
    }
    # Classes of one set that differ only in their spelling must stay apart.
    uses = Counter(keys.values())
    return {key if uses[key] == 1 else names[number]: number for number, key in keys.items()}


def match_classes(source: HasClasses, target: HasClasses) -> dict[int, int]:
    """For each class of `source` that `target` also has, its number in `target`."""
    target_numbers = labels_by_name(target)
    if not source.class_names and not any(name.isdecimal() for name in target_numbers):
        # Bare numbers cannot be meant as names here, so they are the numbers of the target.
        target_numbers = {str(number): number for number in target.classes}
    return {
        number: target_numbers[name]
        for name, number in labels_by_name(source).items()
        if name in target_numbers
    }


def first_unmatched(source: HasClasses, target: HasClasses) -> str | None:
    """The name of a class of `source` that `target` does not have, or None."""
    matched = match_classes(source, target)
    unmatched = (name for number, name in names_by_class(source).items() if number not in matched)
    return next(unmatched, None)


def relabelled(data: Dataset, new_labels: dict[int, int], class_names: tuple[str, ...]) -> Dataset:
    """The data with each label replaced as `new_labels` says, and with these class names."""
    assert data.labels is not None
    lookup = torch.zeros(max(new_labels) + 1, dtype=torch.long)
    lookup[list(new_labels)] = torch.tensor(list(new_labels.values()))
    return replace(data, labels=lookup[data.labels.long()], class_names=class_names)
