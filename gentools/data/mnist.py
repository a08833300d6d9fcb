"""All 60,000 training digits of MNIST, kept in the layout that torchvision uses."""

import gzip
import hashlib
import zlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import torch
from torch import Tensor
from tqdm import tqdm

from gentools._files import write_whole
from gentools.data.dataset import Dataset

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
MD5 = {  # of the unpacked files, since the packed ones differ from copy to copy
    IMAGES: "6bbc9ace898e44ae57da46a324031adb",
    LABELS: "a25bea736e30d166cdddb491f175f624",
}
MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
TIMEOUT = 10.0  # seconds of silence before the next mirror is tried


def load_mnist(root: Path) -> Dataset:
    """Read `root/MNIST/raw`, packed or not, and download whatever is missing from it."""
    folder = root / "MNIST" / "raw"
    images = _numbers(_fetch(folder, IMAGES), header=16).view(-1, 1, 28, 28)
    labels = _numbers(_fetch(folder, LABELS), header=8).long()
    return Dataset(images, labels, "mnist")


def _numbers(content: bytes, header: int) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=header)


def _fetch(folder: Path, name: str) -> bytes:
    packed_path = folder / f"{name}.gz"
    for path in (folder / name, packed_path):
        if path.is_file():
            try:
                return _verified(name, path.read_bytes(), packed=path == packed_path)
            except ValueError as error:
                raise ValueError(f"{path}: {error}; delete it to download a fresh copy") from error

    failures = []
    for mirror in MIRRORS:
        try:
            packed = _download(f"{mirror}{name}.gz")
            content = _verified(name, packed, packed=True)
        except (OSError, HTTPException, ValueError) as error:
            failures.append(f"{mirror}: {error}")
        else:
            write_whole(packed_path, packed)
            return content
    raise ConnectionError(
        f"could not download MNIST ({'; '.join(failures)}).\n"
        f"Put {IMAGES}.gz and {LABELS}.gz in {folder}, or use the bundled 'mnist-5k'."
    )


def _download(url: str) -> bytes:
    with urlopen(url, timeout=TIMEOUT) as response:
        content = bytearray()
        name = url.rpartition("/")[2]
        with tqdm(desc=name, total=response.length, unit="B", unit_scale=True, disable=None) as bar:
            while chunk := response.read(2**16):
                content += chunk
                bar.update(len(chunk))
    return bytes(content)


def _verified(name: str, content: bytes, packed: bool) -> bytes:
    try:
        content = gzip.decompress(content) if packed else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError("not a whole gzip file") from error
    if hashlib.md5(content, usedforsecurity=False).hexdigest() != MD5[name]:
        raise ValueError("its checksum is not MNIST's")
    return content
