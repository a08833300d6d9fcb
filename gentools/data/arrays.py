"""From NumPy arrays, as people save them, to the layout of a `Dataset`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

SMALLEST_SIDE = 8  # floats with a shorter side than this are not mistaken for pictures


@contextmanager
def reading(name: object, suffix: str) -> Iterator[None]:
    """Turn any of the dozen ways in which zipfile and NumPy report damage into one message."""
    try:
        yield
    except Exception as error:
        if "Object arrays" in str(error) or "Python objects" in str(error):
            raise ValueError(
                f"{name} holds pickled Python objects, which are never loaded because they can "
                "run code; save plain numeric arrays"
            ) from error
        reason = str(error).partition(". ")[0]  # NumPy goes on to suggest unpickling
        raise ValueError(f"{name} is damaged or is no {suffix} file ({reason})") from error


def as_pictures(array: NDArray[Any], name: object) -> NDArray[np.uint8]:
    """A view as (n, channel, height, width) of a stack of pictures, with channels first or last."""
    if array.dtype == np.uint8 and array.ndim == 3:
        return array[:, None]
    if array.dtype == np.uint8 and array.ndim == 4:
        if array.shape[3] in (1, 3):
            return array.transpose(0, 3, 1, 2)
        if array.shape[1] in (1, 3):
            return array
    raise ValueError(
        f"{name} is {array.dtype} {array.shape}; save pictures as uint8 "
        "(n, height, width, 1 or 3), and as floats points (n, dimensions) or long signals "
        "(n, channel, length)"
    )


def holds_numbers(array: NDArray[Any]) -> bool:
    """Whether it is floats that are not shaped like pictures: points, signals or latents."""
    if array.dtype not in (np.float16, np.float32, np.float64):
        return False
    if array.ndim == 3:
        _, channels, length = array.shape
        return bool(length >= channels * (1 if channels < SMALLEST_SIDE else 4))
    channels_last = array.ndim == 4 and array.shape[3] in (1, 3)
    return not (channels_last and min(array.shape[1:3]) >= SMALLEST_SIDE)


def as_labels(array: NDArray[Any], name: object) -> Tensor:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name}: labels must be whole numbers, not {array.dtype}")
    if array.shape[1:] == (1,):  # a column, as Keras and pandas give
        array = array[:, 0]
    return torch.from_numpy(array.astype(np.float64 if array.dtype.kind == "f" else np.int64))


def is_imagenet_batch(arrays: dict[str, NDArray[Any]]) -> bool:
    """The downsampled ImageNets keep one flattened colour picture in each row of `data`."""
    return {"data", "labels"} <= arrays.keys() and arrays["data"].ndim == 2


def imagenet_batch(
    arrays: dict[str, NDArray[Any]], name: object
) -> tuple[NDArray[np.uint8], Tensor]:
    rows, labels = arrays["data"], as_labels(arrays["labels"], name)
    side = round((rows.shape[1] / 3) ** 0.5)
    if rows.dtype != np.uint8 or rows.shape[1] != 3 * side**2 or labels.shape != (len(rows),):
        raise ValueError(f"{name}: `data` should be uint8 (n, 3 * side * side), with n `labels`")
    if (labels < 1).any():
        raise ValueError(f"{name}: ImageNet's `labels` count from 1; else use arr_0 and arr_1")
    return rows.reshape(-1, 3, side, side), labels - 1
