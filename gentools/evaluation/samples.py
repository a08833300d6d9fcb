"""The samples that are scored: how a model is asked for them, and how they are read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor

from gentools.data import Dataset, to_channels, to_uint8
from gentools.data.classes import labels_by_name
from gentools.evaluation.classes import (
    labels_or_zeros,
    name_list,
    proportional_rows,
)
from gentools.evaluation.features import Features
from gentools.parallel.team import ALONE, Team
from gentools.training import Model

# Pictures, or pictures with the labels that they were asked to have.
SampleBatch = Tensor | tuple[Tensor, Tensor | None] | Dataset

MOST_SEARCHED = 1000  # The nearest real picture is found for at most this many pictures.
NO_MATCH = -1  # The label of a sample whose class the real pictures do not have.


def sample_like(
    model: Model,
    real: Dataset,
    n: int,
    *,
    among: Tensor | None = None,
    team: Team = ALONE,
    **sampling: Any,
) -> Iterator[Dataset]:
    """Yield batches of `n` samples in all, asked for like `n` pictures of `real`.

    The model is given the class, the caption and the other conditions of each of those pictures,
    as far as it takes them. Their classes are in the proportions of `real`, or of its rows
    `among`. Classes that the model does not have are left out. `sampling` is passed to
    `model.batches`, and a `label` or a `prompt` there replaces the real classes and captions.
    """
    real_labels = labels_or_zeros(real)
    rows = torch.arange(len(real)) if among is None else among
    is_specified = sampling.get("label") is not None or sampling.get("prompt") is not None

    to_model = _translation(labels_by_name(real), labels_by_name(model))
    is_known = _translated(real_labels[rows], to_model) != NO_MATCH
    asks_for_classes = bool(is_known.any()) and not is_specified
    if asks_for_classes:
        rows = rows[is_known]
    rows = proportional_rows(real, n, among=rows)

    request = conditions_of(real, rows, model)
    if asks_for_classes:
        request["label"] = _translated(real_labels[rows], to_model)
    # A model without classes still follows the real classes, through captions or conditions.
    follows_rows = bool(request) and not is_specified and not model.classes
    for name, value in sampling.items():
        if name == "conditions" and value is not None:
            request[name] = {**request.get(name, {}), **value}
        elif value is not None:
            request[name] = value

    done = 0
    for images, labels in model.batches(n, team=team, **request):
        class_names = model.class_names
        if follows_rows and real.labels is not None:
            labels = real_labels[rows[done : done + len(images)]]
            class_names = real.class_names
        done += len(images)
        yield Dataset(to_uint8(images), labels, "the samples", class_names)


def conditions_of(data: Dataset, rows: Tensor, model: Model) -> dict[str, Any]:
    """Return the options of `model.sample` that give it the captions and conditions of `rows`."""
    options: dict[str, Any] = {}
    names = [name for name in model.conditions if name in data.conditions]
    if model.tokeniser and data.captions:
        options["prompt"] = model.tokeniser.rows([data.captions[row] for row in rows.tolist()])
        names = [name for name in names if name != "text"]
    if names:
        options["conditions"] = {name: data.conditions[name][rows] for name in names}
    return options


@dataclass(frozen=True, kw_only=True)
class SampleSet:
    """What scoring keeps of the samples, which may be too many to hold in memory."""

    features: Tensor  # (n, features)
    labels: Tensor | None  # The real set's label for the class of each sample.
    pictures: Tensor  # Up to `MOST_SEARCHED` of the samples, chosen at random.
    notes: tuple[str, ...]  # What the reader of the scores must know about the labels.


class SampleReader:
    """Reads samples in any of their forms, once, and matches their classes to those of `real`.

    `rows` are the rows of `real` that the samples will be compared with. The first batch is read
    at once, so that a wrong size is reported before any slow work begins.
    """

    def __init__(
        self, samples: SampleBatch | Iterable[SampleBatch], real: Dataset, rows: Tensor
    ) -> None:
        self._real = real
        present = set(labels_or_zeros(real)[rows].tolist())
        self._real_labels = {
            name: label for name, label in labels_by_name(real).items() if label in present
        }

        self._labels: list[Tensor] = []
        self._unmatched_names: set[str] = set()
        self._has_ambiguous_labels = False
        self._has_unlabelled_batch = False

        self._kept = torch.empty(0, *real.shape, dtype=torch.uint8)
        self._priorities = torch.empty(0)
        self._generator = torch.Generator().manual_seed(0)

        is_one_batch = isinstance(samples, Tensor | tuple | Dataset)
        given: Iterable[Any] = [samples] if is_one_batch else samples  # type: ignore[assignment]
        batches = map(self._as_dataset, given)
        first = list(islice(batches, 1))
        self._batches = chain(first, batches)

    def read(self, space: Features, total: int | None, team: Team) -> SampleSet:
        """Compute the features of every sample. `total` is their number, for the progress bar."""
        features = space.of(self._pictures(), total, team)
        labels = torch.cat(self._labels) if self._labels else torch.empty(0)
        is_matched = labels != NO_MATCH
        if self._has_unlabelled_batch or not is_matched.any():
            notes = self._why_labels_are_unused()
            return SampleSet(features=features, labels=None, pictures=self._kept, notes=notes)

        notes = ()
        if not is_matched.all():
            notes = (
                f"{int((~is_matched).sum()):,} samples are left out, because the real pictures "
                f"have no class {name_list(self._unmatched_names)}.",
            )
        return SampleSet(
            features=features[is_matched],
            labels=labels[is_matched],
            pictures=self._kept[self._priorities < 1],
            notes=notes,
        )

    def _pictures(self) -> Iterator[Tensor]:
        """Yield the samples with the real pictures' number of channels, and record their labels."""
        for batch in self._batches:
            labels = self._labels_in_real_set(batch)
            self._labels.append(labels)
            done = 0
            for part in batch.parts():
                pixels = part.cpu()
                if batch.shape != self._real.shape:
                    pixels = to_channels(pixels, self._real.shape[0])
                self._keep_some(pixels, labels[done : done + len(pixels)])
                done += len(pixels)
                yield pixels

    def _keep_some(self, pixels: Tensor, labels: Tensor) -> None:
        """Update a random subset of the pictures read so far (reservoir sampling).

        The first pictures would not do, because a sorted set begins with one class only. Each
        picture gets a random priority, and the lowest are kept. A picture without a matching
        class gets a priority of 1 or more, so it never displaces one that has a match.
        """
        priorities = torch.rand(len(pixels), generator=self._generator)
        priorities[labels == NO_MATCH] += 1
        priorities = torch.cat([self._priorities, priorities])
        lowest = priorities.argsort()[:MOST_SEARCHED]
        self._priorities = priorities[lowest]
        self._kept = torch.cat([self._kept, pixels])[lowest]

    def _labels_in_real_set(self, batch: Dataset) -> Tensor:
        """Return the real set's label for the class of each sample, or `NO_MATCH`."""
        if batch.labels is None:
            self._has_unlabelled_batch = True
            return torch.full((len(batch),), NO_MATCH)
        sample_labels = labels_by_name(batch)
        self._unmatched_names |= sample_labels.keys() - self._real_labels.keys()
        return _translated(labels_or_zeros(batch), _translation(sample_labels, self._real_labels))

    def _why_labels_are_unused(self) -> tuple[str, ...]:
        if self._real.labels is None:
            return ()
        if self._has_ambiguous_labels:
            reason = "The samples' labels have no class names (score_model keeps the names)"
        elif self._has_unlabelled_batch:
            reason = "The samples have no labels"
        else:
            reason = f"The real pictures have no class {name_list(self._unmatched_names)}"
        return (f"{reason}, so the real column is chosen without regard to class.",)

    def _as_dataset(self, batch: SampleBatch) -> Dataset:
        """Return a batch as a `Dataset`, or raise if it cannot be compared with the real set."""
        if isinstance(batch, Tensor):
            batch = Dataset(to_uint8(batch), None, "the samples")
        elif not isinstance(batch, Dataset):
            batch = self._from_pair(*batch)

        real = self._real
        if batch.kind == "latents" and batch.shape[0] in (1, 3):
            raise ValueError(
                f"{batch.name} holds floats of shape {batch.shape}, which are read as latents. If "
                "they are pictures from -1 to 1, convert them with `gentools data FILE --levels "
                "-1 1 --out pictures.npz`, and score that file"
            )
        channels = {batch.shape[0], real.shape[0]}
        channels_fit = len(channels) == 1 or channels == {1, 3}
        if batch.kind != "pictures" or batch.shape[1:] != real.shape[1:] or not channels_fit:
            raise ValueError(
                f"the samples are {batch.kind} of shape {batch.shape}, but the pictures of "
                f"{real.name} have shape {real.shape}; load both at one size"
            )
        return batch

    def _from_pair(self, images: Tensor, labels: Tensor | None) -> Dataset:
        """A tensor of labels carries no names, so it must hold the real set's own labels.

        It is not used if it evidently does not, or if the real classes have numbers for names:
        the label 3 could then mean the fourth class, or the class named "3".
        """
        batch = Dataset(to_uint8(images), labels, "the samples")
        names = self._real.class_names
        if labels is None or not names:
            return batch
        is_confusable = any(
            name.isdecimal() and int(name) != label for label, name in enumerate(names)
        )
        if is_confusable or max(batch.classes) >= len(names):
            self._has_ambiguous_labels = True
            return Dataset(batch.items, None, batch.name)
        return Dataset(batch.items, labels, batch.name, names)


def _translation(source: dict[str, int], target: dict[str, int]) -> dict[int, int]:
    """Map each label of `source` to the label of the class with the same name in `target`."""
    return {label: target[name] for name, label in source.items() if name in target}


def _translated(labels: Tensor, translation: dict[int, int]) -> Tensor:
    """Apply a `_translation` to `labels`. Those that it does not have become `NO_MATCH`."""
    return torch.tensor([translation.get(label, NO_MATCH) for label in labels.tolist()])
