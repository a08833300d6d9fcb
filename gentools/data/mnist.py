"""MNIST and Fashion-MNIST, kept in the layout that torchvision uses."""

import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from gentools._arguments import choose
from gentools.data.dataset import Dataset
from gentools.data.download import Remote, fetch

CLOTHES = (
    *("T-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)


@dataclass
class IdxSet:
    """`md5` is of the unpacked files, since the packed ones differ from copy to copy."""

    name: str
    folder: str
    mirrors: Sequence[str]
    md5: Mapping[str, str]
    class_names: tuple[str, ...] = ()

    def load(self, root: Path, split: str) -> Dataset:
        """Read the files, packed or not, and download whichever is missing."""
        prefix = choose(f"split of {self.name}", split, {"train": "train", "test": "t10k"})
        names = (f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte")
        folder = root / self.folder / "raw"
        advice = f"Put {names[0]}.gz and {names[1]}.gz in {folder}, or use a bundled set."

        def numbers(name: str, header: int) -> Tensor:
            urls = [f"{mirror}{name}.gz" for mirror in self.mirrors]
            plain = Remote(folder / name, [], self.md5[name])
            packed = Remote(folder / f"{name}.gz", urls, self.md5[name], unpacked=True)
            path = fetch([plain, packed], advice)
            content = (
                path.read_bytes() if path == plain.path else gzip.decompress(path.read_bytes())
            )
            return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=header)

        images = numbers(names[0], header=16).view(-1, 1, 28, 28)
        return Dataset(images, numbers(names[1], header=8).long(), self.name, self.class_names)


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
