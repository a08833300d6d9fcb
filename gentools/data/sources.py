"""From a name or a path to a data set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from gentools._arguments import require_count
from gentools._places import ASSETS, data_folder
from gentools.data.dataset import Dataset
from gentools.data.mnist import load_mnist
from gentools.data.npz import LARGEST_UNPACKED, load_npz
from gentools.data.toys import TOYS, make_toy

NAMED: dict[str, Callable[[], Dataset]] = {
    "mnist": lambda: load_mnist(data_folder()),
    "mnist-5k": partial(load_npz, ASSETS / "mnist-5k.npz", "mnist-5k"),
    "fashion-5k": partial(load_npz, ASSETS / "fashion-5k.npz", "fashion-5k"),
    **{name: partial(make_toy, name) for name in TOYS},
}


def load_data(source: str | Path, *, size: int | None = None) -> Dataset:
    """Load a data set by name, or an `.npz` file.

    With `size`, each picture's shorter side is resized to it and the central square is kept.
    """
    if size is not None:
        require_count("size", size)
    path = Path(source).expanduser()
    if isinstance(source, str) and source in NAMED:
        data = NAMED[source]()
    elif path.suffix.lower() == ".npz":
        data = load_npz(path, path.name)
    else:
        raise ValueError(f"unknown data {str(source)!r}; give an .npz file or {', '.join(NAMED)}")
    return data if size is None else _resized(data, size)


def _resized(data: Dataset, size: int) -> Dataset:
    from torchvision.transforms.v2 import functional  # slow to import, and seldom needed

    if len(data.shape) != 3:
        raise ValueError(f"{data.name} holds points, which have no size")
    if len(data) * data.shape[0] * size**2 > LARGEST_UNPACKED:
        raise ValueError(f"{data.name} at size {size} would pass the limit of 4 GiB in memory")
    return replace(data, items=functional.center_crop(functional.resize(data.items, size), size))
