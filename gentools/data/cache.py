"""Decode a set once, and keep its pixels until the source changes."""

import hashlib
import json
import math
import shutil
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from tqdm import tqdm

from gentools._files import atomic_open, atomic_write
from gentools._places import cache_folder
from gentools.data.dataset import MOST_IN_MEMORY, Dataset
from gentools.data.npy import map_array, share, write_header
from gentools.data.transforms import Pixels

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """A set whose pictures are decoded only as they are asked for."""

    shape: tuple[int, ...]  # (n, channel, height, width)
    pictures: Iterable[Pixels]
    labels: list[int] | None
    class_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # warnings, repeated at every load


@dataclass(frozen=True, eq=False, repr=False)
class OnDisk(Dataset):
    """A set too large to read through just to learn its fingerprint."""

    known_fingerprint: str = ""

    def fingerprint(self) -> str:
        return super().fingerprint() if self.conditions else self.known_fingerprint


def digest(*things: object) -> str:
    """A name for a cache entry."""
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:20]


def cached(
    name: str, source: object, state: object, decode: Callable[[], AbstractContextManager[Decoding]]
) -> Dataset:
    """The set made from `source`, decoded again only if its `state` is not what it was."""
    folder = cache_folder() / "pictures"
    folder.mkdir(parents=True, exist_ok=True)
    key = digest(FORMAT, source)
    entry = folder / f"{key}-{digest(state)}"
    with FileLock(folder / f".{key}.lock"):  # one process decodes; others wait
        with suppress(OSError, ValueError, KeyError, TypeError):  # absent or damaged
            return _read(entry, name)
        for leftover in folder.glob(f".{key}-*.partial"):  # from a kill while decoding
            leftover.unlink()
        with decode() as decoding:
            _write(entry, name, decoding)
        for path in folder.glob(f"{key}-*"):
            if path.stem != entry.name:
                with suppress(PermissionError):  # Windows keeps a file that is still mapped
                    path.unlink()
        return _read(entry, name)


def _read(entry: Path, name: str) -> Dataset:
    about = json.loads(entry.with_suffix(".json").read_bytes())
    data = _dataset(entry, name, about)
    if data.items.nbytes > MOST_IN_MEMORY:
        data = OnDisk(**vars(data), known_fingerprint=about["fingerprint"])
    if data.fingerprint() != about["fingerprint"]:
        raise ValueError(f"{entry} is damaged")
    for note in about["notes"]:
        warnings.warn(note, stacklevel=2)
    return data


def _dataset(entry: Path, name: str, about: dict[str, Any]) -> Dataset:
    items = share(map_array(entry.with_suffix(".npy")))
    labels = None if about["labels"] is None else torch.tensor(about["labels"])
    return Dataset(items, labels, name, tuple(about["class_names"]))


def _write(entry: Path, name: str, decoding: Decoding) -> None:
    needed, free = math.prod(decoding.shape), shutil.disk_usage(entry.parent).free
    if needed > free:
        raise ValueError(
            f"{name} needs {needed / 1e9:,.1f} GB when decoded, and {entry.parent} has "
            f"{free / 1e9:,.1f} GB free.\nChoose a smaller size, or set GENTOOLS_CACHE."
        )
    with atomic_open(entry.with_suffix(".npy")) as file:
        write_header(file, decoding.shape, np.uint8)
        for pixels in tqdm(decoding.pictures, name, decoding.shape[0], delay=1, disable=None):
            file.write(pixels.tobytes())

    about: dict[str, Any] = {
        "format": FORMAT,
        "labels": decoding.labels,
        "class_names": decoding.class_names,
        "notes": decoding.notes,
    }
    about["fingerprint"] = _dataset(entry, name, about).fingerprint()
    atomic_write(entry.with_suffix(".json"), json.dumps(about).encode())
