"""STL-10, kept in the layout that torchvision uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gentools._arguments import choose
from gentools.data.cache import Decoding, cached
from gentools.data.dataset import Dataset
from gentools.data.download import Remote, fetch
from gentools.data.files import state_of
from gentools.data.unpacking import unpack

CLASSES = ("airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck")
MIRRORS = ("https://cs.stanford.edu/~acoates/stl10/", "http://ai.stanford.edu/~acoates/stl10/")
ARCHIVE, ARCHIVE_MD5 = "stl10_binary.tar.gz", "91f7769df0f17e558f3565bffb0c7dfb"
SPLITS = {
    "train": ("train_X.bin", "train_y.bin"),
    "test": ("test_X.bin", "test_y.bin"),
    "unlabeled": ("unlabeled_X.bin",),
}


def load_stl10(root: Path, split: str) -> Dataset:
    folder = root / "stl10_binary"
    paths = [folder / name for name in choose("split of stl10", split, SPLITS)]
    if not all(path.is_file() for path in paths):
        archive = Remote(root / ARCHIVE, [mirror + ARCHIVE for mirror in MIRRORS], ARCHIVE_MD5)
        fetch([archive], f"Put {ARCHIVE} in {root}.")
        unpack(archive.path, folder, [name for names in SPLITS.values() for name in names])
    state = [state_of(path.stat()) for path in paths]
    return cached("stl10", ("stl10", split), state, lambda: _decode(*paths))


@contextmanager
def _decode(images: Path, labels: Path | None = None) -> Iterator[Decoding]:
    from torchvision.datasets import STL10  # slow to import

    md5 = dict(STL10.train_list + STL10.test_list)
    for path in filter(None, (images, labels)):
        Remote(path, [], md5[path.name]).verify()
    columns_first = np.memmap(images, np.uint8, "r").reshape(-1, 3, 96, 96)
    yield Decoding(
        shape=columns_first.shape,
        pictures=columns_first.swapaxes(2, 3),
        labels=None if labels is None else [label - 1 for label in labels.read_bytes()],
        class_names=() if labels is None else CLASSES,
    )
