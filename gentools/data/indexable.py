"""A PyTorch-style data set, such as any of torchvision's, read once into memory."""

import warnings
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gentools.data.arrays import as_labels, as_pictures
from gentools.data.collection import settle
from gentools.data.dataset import MOST_IN_MEMORY, Dataset
from gentools.data.pixels import to_uint8
from gentools.data.transforms import Frame, to_picture
from gentools.data.viewing import as_viewed


class Indexable(Protocol):
    """Gives items, or pairs of an item and its label."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


def read_indexable(source: Indexable, frame: Frame) -> Dataset:
    """PIL images, bytes and floats in [-1, 1] are pictures. Other floats are points or latents."""
    name = type(source).__name__
    items, labels, size = [], [], 0
    for index in range(len(source)):
        row = source[index]
        item, *rest = row if isinstance(row, tuple | list) else [row]
        items.append(_tensor(item, frame, f"item {index} of {name}"))
        labels += [np.asarray(label) for label in rest[:1]]
        if (size := size + items[-1].nbytes) > MOST_IN_MEMORY:
            raise ValueError(f"{name} passes the limit of 4 GiB in memory; give a smaller size")
    if not items:
        raise ValueError(f"{name} is empty")

    if all(item.ndim == 3 and len(item) in (1, 3) for item in items):
        items = _framed(items, frame, name)
    if len({item.shape for item in items}) > 1:
        raise ValueError(f"the items of {name} differ in shape")
    numbers = as_labels(np.stack(labels), name) if labels else None
    return Dataset(torch.stack(items), numbers, name)


def _tensor(item: object, frame: Frame, name: str) -> Tensor:
    if isinstance(item, Image.Image):
        return torch.tensor(replace(frame, channels=None).fit(as_viewed(item.copy())))
    if not isinstance(item, Tensor | np.ndarray):
        raise ValueError(f"{name} is a {type(item).__name__}, not a picture, tensor or array")
    tensor = torch.as_tensor(item).detach().cpu()
    if tensor.is_floating_point():
        return tensor.float()
    return torch.tensor(as_pictures(tensor.numpy()[None], name)[0])


def _framed(items: list[Tensor], frame: Frame, name: str) -> list[Tensor]:
    if items[0].is_floating_point():
        low, high = min(float(x.min()) for x in items), max(float(x.max()) for x in items)
        if low >= 0:
            raise ValueError(
                f"{name} gives floats from {low:g} to {high:g}, but pictures run from -1 to 1.\n"
                "Leave out ToTensor, or scale them."
            )
        if max(-low, high) > 1.001:
            return items
    frame, notes = settle(frame, [item.shape for item in items], name)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return [torch.tensor(frame.fit(to_picture(to_uint8(item).numpy()))) for item in items]
