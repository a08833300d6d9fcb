"""From a name, a path or a PyTorch data set to a `Dataset`."""

from collections.abc import Callable, Sized
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from gentools._places import ASSETS, data_folder
from gentools.data.cache import Decoding, cached
from gentools.data.cifar import load_cifar10
from gentools.data.collection import load_collection
from gentools.data.dataset import Dataset
from gentools.data.indexable import Indexable, read_indexable
from gentools.data.mnist import CLOTHES, FASHION, MNIST
from gentools.data.npy import load_npy
from gentools.data.npz import load_npz
from gentools.data.stl import load_stl10
from gentools.data.toys import TOYS, make_toy
from gentools.data.transforms import Frame, to_picture

SUFFIXES = (".zip", ".npz", ".npy")

DOWNLOADED: dict[str, Callable[[Path, str], Dataset]] = {
    "mnist": MNIST.load,
    "fashion-mnist": FASHION.load,
    "cifar10": load_cifar10,
    "stl10": load_stl10,
}

BUILT_IN: dict[str, Callable[[], Dataset]] = {
    "mnist-5k": lambda: load_npz(ASSETS / "mnist-5k.npz", "mnist-5k"),
    "fashion-5k": lambda: replace(
        load_npz(ASSETS / "fashion-5k.npz", "fashion-5k"), class_names=CLOTHES
    ),
    **{name: partial(make_toy, name) for name in TOYS},
}


def load_data(
    source: str | Path | Indexable,
    *,
    split: str | None = None,
    size: int | None = None,
    channels: int | None = None,
    crop: str = "centre",
) -> Dataset:
    """Load a data set by name, or from a folder, `.zip`, `.npz`, `.npy` or PyTorch data set.

    `split` is "train" unless told, where there are splits. With `size`, each picture's central
    square is resized to it. `channels` is 1 for grey or 3 for colour.
    """
    data = _load(source, split, Frame(size, channels, crop))
    return data if crop == "centre" else replace(data, crop=crop)


def _load(source: str | Path | Indexable, split: str | None, frame: Frame) -> Dataset:
    if isinstance(source, str) and source in DOWNLOADED:
        data = DOWNLOADED[source](data_folder(), split or "train")
        data = replace(data, name=f"{source} ({split})") if split not in (None, "train") else data
        return _framed(data, data.name, frame)

    if isinstance(source, str | Path) and source not in BUILT_IN:
        source = _existing(source)
        if source.is_dir() or source.suffix.lower() == ".zip":
            return load_collection(source, split, frame)

    data = _without_splits(source, frame)
    if split not in (None, "train"):
        raise ValueError(f"{data.name} has no split {split!r}: it is all in one piece")
    return _framed(data, source.resolve() if isinstance(source, Path) else data.name, frame)


def _existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if source != "" and (path.is_dir() or path.suffix.lower() in SUFFIXES):
        return path
    why = "is not a kind of file that holds a set" if path.is_file() else "is no name or folder"
    raise ValueError(
        f"unknown data {str(source)!r}: it {why}.\n"
        f"Give a folder, a .zip, .npz or .npy file, or {', '.join([*DOWNLOADED, *BUILT_IN])}."
    )


def _without_splits(source: str | Path | Indexable, frame: Frame) -> Dataset:
    if isinstance(source, str):
        return BUILT_IN[source]()
    if isinstance(source, Path):
        return (
            load_npy(source) if source.suffix.lower() == ".npy" else load_npz(source, source.name)
        )
    if isinstance(source, Dataset):
        return source
    if not (isinstance(source, Sized) and hasattr(source, "__getitem__")):
        raise ValueError(f"a data set needs a length and an index; {type(source).__name__} has not")
    return read_indexable(source, frame)


def _framed(data: Dataset, source: object, frame: Frame) -> Dataset:
    if frame.size is None and frame.channels is None:
        return data
    if data.kind != "pictures":
        raise ValueError(f"{data.name} holds {data.kind}, which have no size or channels to change")
    if frame.shape(data.shape) == data.shape:
        return data
    if data.conditions:
        raise ValueError(f"{data.name} has conditions, which would not follow; resize it first")
    decoding = Decoding(
        shape=(len(data), *frame.shape(data.shape)),
        pictures=(frame.fit(to_picture(pixels)) for pixels in data.items.numpy()),
        labels=None if data.labels is None else data.labels.long().tolist(),
        class_names=data.class_names,
    )
    state = data.shape, data.class_names, data.fingerprint()
    return cached(data.name, (source, frame), state, lambda: nullcontext(decoding))
