"""The `.npz` files that FID tools exchange: items in `arr_0`, and any labels in `arr_1`."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from einops import rearrange
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray
from torch import Tensor

from gentools._files import atomic_open
from gentools.data.arrays import (
    as_labels,
    as_pictures,
    holds_numbers,
    imagenet_batch,
    is_imagenet_batch,
    reading,
)
from gentools.data.dataset import MOST_IN_MEMORY, Dataset
from gentools.data.pixels import to_uint8


def load_npz(path: Path, name: str) -> Dataset:
    """Read uint8 pictures, or float points or signals."""
    with path.open("rb") as file:
        arrays = read_arrays(file, path)
    if is_imagenet_batch(arrays):
        arrays["arr_0"], numbers = imagenet_batch(arrays, path)
        arrays["arr_1"] = numbers.numpy()
    if "arr_0" not in arrays or (len(arrays) > 1 and "arr_1" not in arrays):
        raise ValueError(
            f"{path} holds {', '.join([*arrays][:5]) or 'nothing'}, but items belong in arr_0 and "
            "labels in arr_1; save it with numpy.savez(path, images, labels)"
        )

    items = arrays["arr_0"]
    if items.ndim < 4 and holds_numbers(items):
        items = items.astype(np.float32)
    else:
        items = np.ascontiguousarray(as_pictures(items, f"{path}: arr_0"))
    labels = as_labels(arrays["arr_1"], path) if "arr_1" in arrays else None
    return Dataset(torch.from_numpy(items), labels, name)


def read_arrays(file: IO[bytes], name: object) -> dict[str, NDArray[Any]]:
    """Every array in an `.npz` file, by name."""
    with reading(name, ".npz"), zipfile.ZipFile(file) as packed:
        size = sum(member.file_size for member in packed.infolist())
        if any(member.comment for member in packed.infolist()):  # which could swallow the labels
            raise ValueError("its list of arrays is garbled")
    if size > MOST_IN_MEMORY:
        raise ValueError(f"{name} unpacks to more than the limit of 4 GiB; an .npy has no limit")
    with reading(name, ".npz"), NpzFile(file, allow_pickle=False) as archive:
        return {key: np.asarray(archive[key]) for key in archive.files}


def save_npz(path: str | Path, items: Tensor, labels: Tensor | None = None) -> None:
    """Write pictures (uint8, or floats in [-1, 1]), points or signals, for `load_data`."""
    size = items.numel() * (1 if items.ndim == 4 else 4) + 8 * len(items)
    if size > MOST_IN_MEMORY - 1024:
        raise ValueError(f"{path} would unpack to more than the limit of 4 GiB; save an .npy")
    items = to_uint8(items) if items.ndim == 4 else items.detach().cpu().float()
    if Dataset(items, labels, str(path)).kind == "latents":  # and refuse what could not be loaded
        raise ValueError(f"{path}: latents belong in an .npy file")
    arrays = [rearrange(items, "n c h w -> n h w c") if items.ndim == 4 else items]
    if labels is not None:
        arrays.append(labels.long().cpu())
    with atomic_open(Path(path)) as file:
        np.savez_compressed(file, *(array.contiguous().numpy() for array in arrays))
