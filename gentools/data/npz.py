"""The `.npz` files that FID tools exchange: items in `arr_0`, and any labels in `arr_1`."""

import io
import zipfile
from pathlib import Path

import numpy as np
import torch
from einops import rearrange
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray
from torch import Tensor

from gentools._files import write_whole
from gentools.data.dataset import Dataset
from gentools.data.pixels import to_uint8

LARGEST_UNPACKED = 4 * 2**30  # bytes; the whole set is held in memory


def load_npz(path: Path, name: str) -> Dataset:
    """Read uint8 pictures (n, height, width[, channel]), or float points (n, dimensions)."""
    arrays = _read(path)
    items, labels = arrays["arr_0"], arrays.get("arr_1")

    if items.dtype == np.uint8 and items.ndim == 3:
        items = items[..., None]
    if items.dtype == np.uint8 and items.ndim == 4 and items.shape[3] in (1, 3):
        items = np.ascontiguousarray(rearrange(items, "n h w c -> n c h w"))
    elif items.dtype.kind == "f" and items.ndim == 2:
        items = items.astype(np.float32)
    else:
        raise ValueError(
            f"{path}: arr_0 is {items.dtype} {items.shape}; save pictures as uint8 "
            "(n, height, width, 1 or 3), or points as floats (n, dimensions)"
        )

    if labels is None:
        return Dataset(torch.from_numpy(items), name=name)
    if labels.dtype.kind not in "biuf":
        raise ValueError(f"{path}: the labels in arr_1 must be whole numbers, not {labels.dtype}")
    if labels.shape[1:] == (1,):  # a column, as Keras and pandas give
        labels = labels[:, 0]
    labels = labels.astype(np.float64 if labels.dtype.kind == "f" else np.int64)
    return Dataset(torch.from_numpy(items), torch.from_numpy(labels), name)


def _read(path: Path) -> dict[str, NDArray[np.generic]]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as packed, NpzFile(file, allow_pickle=False) as archive:
                found = archive.files
                size = sum(member.file_size for member in packed.infolist())
                wanted = {"arr_0", "arr_1"} & {*found} if size <= LARGEST_UNPACKED else set()
                arrays = {key: np.asarray(archive[key]) for key in wanted}
        except Exception as error:  # zipfile and NumPy have a dozen ways to report damage
            if "allow_pickle" in str(error):
                raise ValueError(
                    f"{path} holds pickled Python objects, which are never loaded because they "
                    "can run code; save plain numeric arrays"
                ) from error
            raise ValueError(f"{path} is damaged or is no .npz file ({error})") from error

    if size > LARGEST_UNPACKED:
        raise ValueError(f"{path} unpacks to more than the limit of 4 GiB; save a part of it")
    if "arr_0" not in found or (len(found) > 1 and "arr_1" not in found):
        raise ValueError(
            f"{path} holds {', '.join(found[:5]) or 'nothing'}, but items belong in arr_0 and "
            "labels in arr_1; save it with numpy.savez(path, images, labels)"
        )
    return arrays


def save_npz(path: str | Path, items: Tensor, labels: Tensor | None = None) -> None:
    """Write pictures (uint8, or floats in [-1, 1]) or points, so that `load_data` reads them."""
    items = to_uint8(items) if items.ndim == 4 else items.detach().cpu().float()
    Dataset(items, labels, str(path))  # refuse now what could not be loaded later
    arrays = [rearrange(items, "n c h w -> n h w c") if items.ndim == 4 else items]
    if labels is not None:
        arrays.append(labels.long().cpu())
    buffer = io.BytesIO()
    np.savez_compressed(buffer, *(array.contiguous().numpy() for array in arrays))
    write_whole(Path(path), buffer.getvalue())
