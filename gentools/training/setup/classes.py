"""Matching the classes of two data sets or models by their names."""

import unicodedata
from dataclasses import replace
from typing import Protocol

import torch

from gentools.data import Dataset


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
    names = {}
    for number in owner.classes:
        name = owner.class_names[number] if owner.class_names else str(number)
        # The folder `03` is the class 3, and an accent may be stored in two ways.
        names[number] = str(int(name)) if name.isdecimal() else unicodedata.normalize("NFC", name)
    return names


def match_classes(source: HasClasses, target: HasClasses) -> dict[int, int]:
    """For each class of `source` that `target` also has, its number in `target`."""
    target_numbers = {name: number for number, name in names_by_class(target).items()}
    if not source.class_names and not any(name.isdecimal() for name in target_numbers):
        # Bare numbers cannot be meant as names here, so they are the numbers of the target.
        target_numbers = {str(number): number for number in target.classes}
    return {
        number: target_numbers[name]
        for number, name in names_by_class(source).items()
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
