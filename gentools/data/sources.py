"""From a name, a path or a PyTorch data set to a `Dataset`."""

from collections.abc import Callable, Mapping, Sized
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from gentools._places import ASSETS, data_folder
from gentools.data import array_file
from gentools.data.array_file import load_array_file
from gentools.data.cache import Decoding, cached
from gentools.data.cifar import load_cifar10
from gentools.data.collection import load_collection
from gentools.data.dataset import Dataset
from gentools.data.hints import Hints
from gentools.data.indexable import Indexable, read_indexable
from gentools.data.lines import load_lines
from gentools.data.mnist import CLOTHES, FASHION, MNIST
from gentools.data.readers import READERS
from gentools.data.stl import load_stl10
from gentools.data.tiffs import SUFFIXES as STACKS
from gentools.data.toys import TOYS, make_toy
from gentools.data.transforms import Frame, Size

SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", *READERS, *STACKS, ".txt")

DOWNLOADED: dict[str, Callable[[Path, str], Dataset]] = {
    "mnist": MNIST.load,
    "fashion-mnist": FASHION.load,
    "cifar10": load_cifar10,
    "stl10": load_stl10,
}


def _bundled(name: str, class_names: tuple[str, ...] = ()) -> Dataset:
    return replace(load_array_file(ASSETS / f"{name}.npz", name, Hints()), class_names=class_names)


BUILT_IN: dict[str, Callable[[], Dataset]] = {
    "mnist-5k": partial(_bundled, "mnist-5k"),
    "fashion-5k": partial(_bundled, "fashion-5k", CLOTHES),
    "emoji": partial(_bundled, "emoji"),
    **{name: partial(make_toy, name) for name in TOYS},
}


def load_data(
    source: str | Path | Indexable,
    *,
    split: str | None = None,
    size: Size | None = None,
    channels: int | None = None,
    crop: str = "centre",
    levels: tuple[float, float] | None = None,
    columns: Mapping[str, str] | None = None,
) -> Dataset:
    """Load a set by name, or from a folder, an archive, a table, text or a PyTorch data set.

    `split` is "train" unless told, where there are splits. With `size`, a side or a height and a
    width, the middle of each picture is resized to it. `channels` is 1 for grey or 3 for colour.

    Whatever is inferred is said in a warning. To decide yourself, give the `levels` of black and
    white, or the `columns` to read as "x", "label" and "text".
    """
    data = _load(source, Hints(split, levels, columns or {}), Frame(size, channels, crop))
    return data if crop == "centre" else replace(data, crop=crop)


def _load(source: str | Path | Indexable, hints: Hints, frame: Frame) -> Dataset:
    if isinstance(source, Path) or (
        isinstance(source, str) and source not in DOWNLOADED | BUILT_IN
    ):
        path = _existing(source)
        if path.suffix.lower() == ".txt" and not path.is_dir():
            return _load(load_lines(path), hints, frame)
        if path.is_dir() or path.suffix.lower() not in array_file.SUFFIXES:
            return load_collection(path, hints, frame)
        data = load_array_file(path, path.resolve().name, hints)
        return _framed(
            data, (path.resolve(), hints.split) if hints.found_splits else path.resolve(), frame
        )

    if isinstance(source, str | Dataset) and (hints.levels or hints.columns):
        raise ValueError("levels and columns are for arrays, tables and pictures of your own")
    if isinstance(source, str) and source in DOWNLOADED:
        data = DOWNLOADED[source](data_folder(), split := hints.split or "train")
        data = data if split == "train" else replace(data, name=f"{source} ({split})")
    elif isinstance(source, str | Dataset):
        data = BUILT_IN[source]() if isinstance(source, str) else source
        hints.require_split(data.name)
    elif isinstance(source, Sized) and hasattr(source, "__getitem__"):
        data = read_indexable(source, hints, frame)
    else:
        raise ValueError(f"a data set needs a length and an index; {type(source).__name__} has not")
    return _framed(data, data.name, frame)


def _existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if source != "" and (path.is_dir() or path.suffix.lower() in SUFFIXES):
        return path
    why = "is not a kind of file that holds a set" if path.is_file() else "is no name or folder"
    raise ValueError(
        f"unknown data {str(source)!r}: it {why}.\n"
        "Give a folder, a .zip, .tar, .npz, .npy, .csv, .parquet, .tif or .txt file, "
        f"or {', '.join([*DOWNLOADED, *BUILT_IN])}."
    )


def _framed(data: Dataset, source: object, frame: Frame) -> Dataset:
    if frame.size is None and frame.channels is None:
        return data
    if data.kind != "pictures":
        raise ValueError(f"{data.name} holds {data.kind}, which have no size or channels to change")
    if frame.shape(data.shape) == data.shape:
        return data
    if any(rows.ndim > 2 for rows in data.conditions.values()):
        raise ValueError(f"{data.name} has conditions, which would not follow; resize it first")
    decoding = Decoding(
        shape=(len(data), *frame.shape(data.shape)),
        pictures=(frame.fit_pixels(pixels) for pixels in data.items.numpy()),
        labels=None if data.labels is None else data.labels.long().tolist(),
        class_names=data.class_names,
    )
    state = data.shape, data.class_names, data.fingerprint()
    framed = cached(data.name, (source, frame), state, lambda: nullcontext(decoding))
    return replace(framed, conditions=data.conditions)
