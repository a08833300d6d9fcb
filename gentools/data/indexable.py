"""Read a PyTorch-style data set, such as any of torchvision's, into memory."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gentools.data.arrays import as_pictures
from gentools.data.dataset import MOST_IN_MEMORY, Dataset
from gentools.data.decoding import complete_frame
from gentools.data.hints import Hints, show_notes
from gentools.data.labels import label_cells, number_labels, require_labels
from gentools.data.levels import choose_levels, value_range
from gentools.data.pictures import as_viewed, is_deep_grey
from gentools.data.pixels import to_uint8
from gentools.data.transforms import Frame


class Indexable(Protocol):
    """Anything with a length and an index that gives items, or pairs of an item and its label."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


def read_indexable(source: Indexable, hints: Hints, frame: Frame) -> Dataset:
    """Read every item. Floats are pictures only if they have the shape and values of pictures."""
    name = type(source).__name__
    hints.require_used(name)
    items, labels, size = [], [], 0
    for index in range(len(source)):
        row = source[index]
        item, *rest = row if isinstance(row, tuple | list) else [row]
        items.append(_as_tensor(item, hints, frame, f"item {index} of {name}"))
        if rest and not hints.declines("label"):
            labels.append(np.asarray(rest[0]))
        if len(rest) > 1:
            hints.say(f"only the first two entries of each row of {name} are read")
        size += items[-1].nbytes
        if size > MOST_IN_MEMORY:
            raise ValueError(f"{name} passes the limit of 4 GiB in memory; give a smaller size")
    if not items:
        raise ValueError(f"{name} is empty")

    if all(map(_may_be_picture, items)):
        items = _as_fitted_pictures(items, hints, frame, name)
    if len({item.shape for item in items}) > 1:
        raise ValueError(f"the items of {name} differ in shape")
    data = Dataset(torch.stack(items), name=name)

    def where(index: int) -> str:
        return f"item {index} of {name}"

    if labels and require_labels(cells := label_cells(np.stack(labels), where), where):
        numbers, class_names = number_labels(cells)
        class_names = class_names or _class_names_of(source, max(numbers))
        data = replace(data, labels=torch.tensor(numbers), class_names=class_names)
    show_notes(hints.notes)
    return data


def _class_names_of(source: Indexable, largest_label: int) -> tuple[str, ...]:
    """Return the names that torchvision keeps in `classes`, such as those of an `ImageFolder`."""
    names = getattr(source, "classes", None)
    if not isinstance(names, list | tuple) or len(names) <= largest_label:
        return ()
    if not all(isinstance(name, str) for name in names):
        return ()
    if all(name.startswith(f"{label} - ") for label, name in enumerate(names)):
        return ()  # MNIST's are "0 - zero" and so on, and digits are known by their numbers.
    return tuple(names)


def _as_tensor(item: object, hints: Hints, frame: Frame, name: str) -> Tensor:
    if isinstance(item, Image.Image) and is_deep_grey(item):
        item = np.array(item, np.float32 if item.mode == "F" else np.int32)[None]
    if isinstance(item, Image.Image):
        return torch.tensor(replace(frame, channels=None).fit(as_viewed(item.copy())))
    if not isinstance(item, Tensor | np.ndarray):
        raise ValueError(f"{name} is a {type(item).__name__}, not a picture, tensor or array")
    tensor = torch.as_tensor(item).detach().cpu()
    if tensor.is_floating_point():
        return tensor.float()
    return torch.tensor(as_pictures(tensor.numpy()[None], hints, name)[0])


def _may_be_picture(item: Tensor) -> bool:
    return item.ndim == 3 and (len(item) in (1, 3) or not item.is_floating_point())


def _as_fitted_pictures(items: list[Tensor], hints: Hints, frame: Frame, name: str) -> list[Tensor]:
    """Return the items as uint8 pictures of one shape, or unchanged if they are latents."""
    ranges = [value_range(item.numpy(), name) for item in items]
    low = min(float(item.min()) for item in items) if any(ranges) else 0
    if items[0].is_floating_point() and low < 0 and not hints.levels:
        if max(float(item.abs().max()) for item in items) > 1.001:
            return items
        items = [to_uint8(item) for item in items]
    elif levels := choose_levels(ranges, hints, name):
        items = [torch.tensor(levels.to_bytes(item.numpy())) for item in items]
    frame = complete_frame(frame, [item.shape for item in items], hints, name)
    return [torch.tensor(frame.fit_pixels(item.numpy())) for item in items]
