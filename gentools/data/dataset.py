"""A data set in memory."""

import hashlib
from dataclasses import dataclass

import torch
from torch import Tensor

from gentools.data.pixels import to_float

LARGEST_LABEL = 99_999  # a network keeps a vector for every label up to the largest


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Pictures as uint8 (n, channel, height, width), or points as floats (n, dimensions).

    Indexing gives what a network takes: `x0, label = data[:64]`, with pictures in [-1, 1].
    `label` is None if the set has no labels.
    """

    items: Tensor
    labels: Tensor | None = None
    name: str = "data"

    def __post_init__(self) -> None:
        items, labels = self.items, self.labels
        pictures = items.ndim == 4 and items.dtype == torch.uint8 and items.shape[1] in (1, 3)
        points = items.ndim == 2 and items.is_floating_point()
        if not (pictures or points):
            raise ValueError(
                f"{self.name}: expected uint8 pictures (n, 1 or 3, height, width) or float points "
                f"(n, dimensions), not {items.dtype} {tuple(items.shape)}"
            )
        if items.numel() == 0:
            raise ValueError(f"{self.name} is empty")
        if points and not items.float().isfinite().all():
            raise ValueError(f"{self.name}: some points are NaN or infinite")
        if labels is None:
            return
        if labels.shape != (len(items),):
            raise ValueError(
                f"{self.name}: {len(items)} items need {len(items)} labels in a row, "
                f"but the labels have shape {tuple(labels.shape)}"
            )
        whole = labels.long()
        if not ((labels == whole) & (whole >= 0) & (whole <= LARGEST_LABEL)).all():
            raise ValueError(f"{self.name}: labels must be whole numbers, 0 to {LARGEST_LABEL:,}")

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int | slice | Tensor) -> tuple[Tensor, Tensor | None]:
        label = None if self.labels is None else self.labels[index].long()
        return to_float(self.items[index]).float(), label

    def __repr__(self) -> str:
        kind = "pictures" if self.items.ndim == 4 else "points"
        classes = f"{len(self.classes)} classes" if self.classes else "no labels"
        return f"{self.name}: {len(self):,} {kind} of shape {self.shape}, {classes}"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one item."""
        return tuple(self.items.shape[1:])

    @property
    def classes(self) -> tuple[int, ...]:
        """The labels that occur, in order."""
        return () if self.labels is None else tuple(self.labels.long().unique().tolist())

    def fingerprint(self) -> str:
        """A hash of the content, by which a run knows its own data under any name."""
        digest = hashlib.sha256(
            self.items.detach().cpu().contiguous().view(torch.uint8).numpy().data
        )
        if self.labels is not None:
            digest.update(self.labels.long().cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]
