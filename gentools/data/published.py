"""The published sets that are downloaded by name: MNIST, Fashion-MNIST, CIFAR-10 and STL-10.

They are kept in the layout that torchvision uses, so a folder that it has filled needs no download.
"""

import gzip
import io
import shutil
import tarfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gentools._arguments import choose
from gentools._extras import import_extra
from gentools._files import atomic_open
from gentools.data.cache import Decoding, cached
from gentools.data.dataset import Dataset
from gentools.data.download import Remote, fetch
from gentools.data.files import state_of
from gentools.data.transforms import Frame

# MNIST and Fashion-MNIST

CLOTHES = (
    *("T-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)


@dataclass
class IdxSet:
    """A set of 28 x 28 grey pictures in the IDX format of MNIST."""

    name: str
    folder: str
    mirrors: Sequence[str]
    md5: Mapping[str, str]  # Of each file after unpacking, since mirrors compress them differently.
    class_names: tuple[str, ...] = ()

    def load(self, root: Path, split: str) -> Dataset:
        """Read the files of a split under `root`, gzipped or not. Download any that is missing."""
        prefix = choose(f"split of {self.name}", split, {"train": "train", "test": "t10k"})
        images_name, labels_name = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"
        folder = root / self.folder / "raw"
        advice = f"Put {images_name}.gz and {labels_name}.gz in {folder}, or use a bundled set."

        def read(name: str, header_size: int) -> Tensor:
            urls = [f"{mirror}{name}.gz" for mirror in self.mirrors]
            plain = Remote(folder / name, [], self.md5[name])
            packed = Remote(folder / f"{name}.gz", urls, self.md5[name], unpacked=True)
            path = fetch([plain, packed], advice)
            content = path.read_bytes()
            if path == packed.path:
                content = gzip.decompress(content)
            return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=header_size)

        images = read(images_name, header_size=16).view(-1, 1, 28, 28)
        labels = read(labels_name, header_size=8).long()
        return Dataset(images, labels, self.name, self.class_names)


MNIST = IdxSet(
    "mnist",
    folder="MNIST",
    mirrors=(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ),
    md5={
        "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
        "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
        "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
        "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
    },
)

FASHION = IdxSet(
    "fashion-mnist",
    folder="FashionMNIST",
    mirrors=(
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ),
    md5={
        "train-images-idx3-ubyte": "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "train-labels-idx1-ubyte": "9018921c3c673c538a1fc5bad174d6f9",
        "t10k-images-idx3-ubyte": "8181f5470baa50b63fa0f6fddb340f0a",
        "t10k-labels-idx1-ubyte": "15d484375f8d13e6eb1aabb0c3f46965",
    },
    class_names=CLOTHES,
)


# CIFAR-10

CIFAR_CLASSES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
CIFAR_REVISION = "0b2714987fa478483af9968de7c934580d0bb9a2"
CIFAR_HUB = f"https://huggingface.co/datasets/uoft-cs/cifar10/resolve/{CIFAR_REVISION}/plain_text/"
CIFAR_HUB_SHA256 = {
    "train": "8428b53a88a11ac374111006708df51469e315a22ac6d66470afd9c78d2ae883",
    "test": "841389e6f2d64f28bf17310e430aebac20ec3ba611a3c5e231dc93c645ce84de",
}
CIFAR_TORONTO = "https://www.cs.toronto.edu/~kriz/"
CIFAR_ARCHIVE = "cifar-10-python.tar.gz"
CIFAR_ARCHIVE_MD5 = "c58f30108f718f92721af3b95e74349a"
CIFAR_BATCHES = (*(f"data_batch_{n}" for n in range(1, 6)), "test_batch", "batches.meta")


def load_cifar10(root: Path, split: str) -> Dataset:
    """Read CIFAR-10 from torchvision's folder, or else from the hub, or else from Toronto."""
    checksum = choose("split of cifar10", split, CIFAR_HUB_SHA256)
    folder = root / "cifar-10-batches-py"
    if all((folder / name).is_file() for name in CIFAR_BATCHES):
        return _cifar_from_batches(folder, split)

    table = f"{split}-00000-of-00001.parquet"
    hub = Remote(root / "cifar-10-hub" / table, [CIFAR_HUB + table], checksum)
    toronto = Remote(root / CIFAR_ARCHIVE, [CIFAR_TORONTO + CIFAR_ARCHIVE], CIFAR_ARCHIVE_MD5)
    choices = [hub, toronto] if find_spec("pyarrow") or hub.path.is_file() else [toronto]
    advice = f"Put {CIFAR_ARCHIVE} in {root}, or {table} in {hub.path.parent}."
    if fetch(choices, advice) == hub.path:
        return cached("cifar10", ("cifar10", split), checksum, lambda: _cifar_from_table(hub.path))
    _unpack(toronto.path, folder, CIFAR_BATCHES)
    return _cifar_from_batches(folder, split)


@contextmanager
def _cifar_from_table(path: Path) -> Iterator[Decoding]:
    import_extra("pyarrow", f"reading {path}")
    from pyarrow.parquet import read_table

    table = read_table(path).to_pydict()
    frame = Frame(channels=3)
    yield Decoding(
        shape=(len(table["img"]), 3, 32, 32),
        items=(frame.fit(Image.open(io.BytesIO(cell["bytes"]))) for cell in table["img"]),
        labels=table["label"],
        class_names=CIFAR_CLASSES,
    )


def _cifar_from_batches(folder: Path, split: str) -> Dataset:
    from torchvision.datasets import CIFAR10  # This is slow to import.

    # The batches are pickles, which can run code, so each is verified before it is opened.
    meta = CIFAR10.meta["filename"], CIFAR10.meta["md5"]
    for name, md5 in [*CIFAR10.train_list, *CIFAR10.test_list, meta]:
        Remote(folder / name, [], md5).verify()
    batches = CIFAR10(folder.parent, train=split == "train")
    images = torch.from_numpy(batches.data).permute(0, 3, 1, 2).contiguous()
    return Dataset(images, torch.tensor(batches.targets), "cifar10", CIFAR_CLASSES)


# STL-10

STL_CLASSES = ("airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck")
STL_MIRRORS = ("https://cs.stanford.edu/~acoates/stl10/", "http://ai.stanford.edu/~acoates/stl10/")
STL_ARCHIVE = "stl10_binary.tar.gz"
STL_ARCHIVE_MD5 = "91f7769df0f17e558f3565bffb0c7dfb"
STL_FILES = {
    "train": ("train_X.bin", "train_y.bin"),
    "test": ("test_X.bin", "test_y.bin"),
    "unlabeled": ("unlabeled_X.bin",),
}


def load_stl10(root: Path, split: str) -> Dataset:
    """Read a split of STL-10 under `root`, and download it first if it is not there."""
    folder = root / "stl10_binary"
    paths = [folder / name for name in choose("split of stl10", split, STL_FILES)]
    if not all(path.is_file() for path in paths):
        urls = [mirror + STL_ARCHIVE for mirror in STL_MIRRORS]
        archive = Remote(root / STL_ARCHIVE, urls, STL_ARCHIVE_MD5)
        fetch([archive], f"Put {STL_ARCHIVE} in {root}.")
        _unpack(archive.path, folder, [name for names in STL_FILES.values() for name in names])
    state = [state_of(path.stat()) for path in paths]
    return cached("stl10", ("stl10", split), state, lambda: _stl_from_files(*paths))


@contextmanager
def _stl_from_files(images: Path, labels: Path | None = None) -> Iterator[Decoding]:
    from torchvision.datasets import STL10  # This is slow to import.

    md5 = dict(STL10.train_list + STL10.test_list)
    for path in filter(None, (images, labels)):
        Remote(path, [], md5[path.name]).verify()
    # The file stores each picture column by column, and counts the labels from 1.
    transposed = np.memmap(images, np.uint8, "r").reshape(-1, 3, 96, 96)
    yield Decoding(
        shape=transposed.shape,
        items=transposed.swapaxes(2, 3),
        labels=None if labels is None else [label - 1 for label in labels.read_bytes()],
        class_names=() if labels is None else STL_CLASSES,
    )


def _unpack(archive: Path, folder: Path, names: Collection[str]) -> None:
    """Copy the members with these `names` straight into `folder`. The archive chooses no path."""
    with tarfile.open(archive) as members:
        for member in members:
            name = member.name.rpartition("/")[2]
            if name in names and (content := members.extractfile(member)):
                with atomic_open(folder / name) as file:
                    shutil.copyfileobj(content, file)
