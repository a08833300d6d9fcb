"""A folder's `.npy` and `.npz` files, each holding one picture or a stack of them."""

import io
import re

import numpy as np
from numpy.lib.format import read_array
from numpy.typing import NDArray

from gentools.data.arrays import as_labels, as_pictures, imagenet_batch, is_imagenet_batch, reading
from gentools.data.dataset import Dataset
from gentools.data.files import File
from gentools.data.npy import share
from gentools.data.npz import read_arrays


def array_files(files: list[File]) -> list[File]:
    """Those that hold arrays. ImageNet's say in their names which split they belong to."""

    def in_its_split(file: File) -> File:
        batch = re.fullmatch(r"(train|val)_data(_batch_\d+)?\.npz", file.parts[-1])
        return file._replace(parts=(batch[1], batch[0])) if batch else file

    return [in_its_split(file) for file in files if file.suffix in (".npy", ".npz")]


def pictures_in(file: File) -> tuple[NDArray[np.uint8], list[int]]:
    """The pictures as (n, channel, height, width), and their labels if the file has any."""
    with reading(file.place, file.suffix), file.open() as stream:
        content = io.BytesIO(stream.read())  # seeking inside a zip would unpack it again each time
        arrays = {"arr_0": read_array(content)} if file.suffix == ".npy" else None
    arrays = arrays or read_arrays(content, file.place)

    if is_imagenet_batch(arrays):
        stack, labels = imagenet_batch(arrays, file.place)
    elif arrays.keys() == {"arr_0", "arr_1"}:
        stack, labels = (
            as_pictures(arrays["arr_0"], file.place),
            as_labels(arrays["arr_1"], file.place),
        )
    elif len(arrays) == 1:
        (array,), labels = arrays.values(), None
        alone = array.ndim == 2 or (array.ndim == 3 and {array.shape[0], array.shape[2]} & {1, 3})
        stack = as_pictures(array[None] if alone else array, file.place)
    else:
        raise ValueError(f"{file.place} should hold one array of pictures, but has {len(arrays)}")
    Dataset(share(stack), labels, file.place)  # checks that the two fit together
    return stack, [] if labels is None else labels.long().tolist()
