"""Time the loading of class folders and of large photos, and compare with `ImageFolder`."""

import argparse
import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

from gentools.course import photo
from gentools.data import Batches, load_data

BATCH = 128


def timed(name: str, work: Callable[[], object]) -> None:
    started = time.perf_counter()
    work()
    print(f"{name:40}{time.perf_counter() - started:7.2f} s", flush=True)


def epoch(loader: Iterable[object]) -> None:
    for _ in loader:
        pass


def photos(folder: Path, n: int) -> Path:
    """Write `n` stand-ins for a phone's photos: the bundled one at 12 megapixels, with noise."""
    picture = np.asarray(photo().resize((4032, 3024)), np.float32)
    grainy = picture + np.random.default_rng(0).normal(0, 6, picture.shape)
    folder.mkdir()
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(folder / "0.jpg", quality=90)
    for number in range(1, n):
        (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
    print(f"Each photo takes {(folder / '0.jpg').stat().st_size / 1e6:.1f} MB.")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    archive = parser.parse_args().archive

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GENTOOLS_CACHE"] = str(Path(scratch, "cache"))
        tenth, folder = Path(scratch, "tenth.zip"), Path(scratch, "unpacked")
        with zipfile.ZipFile(archive) as whole, zipfile.ZipFile(tenth, "w") as part:
            whole.extractall(folder)
            for member in whole.infolist()[::10]:
                part.writestr(member, whole.read(member))

        for name, source in {"a tenth of the zip": tenth, "zip": archive, "folder": folder}.items():
            timed(f"{name}, first load", partial(load_data, source))
            timed(f"{name}, later load", partial(load_data, source))

        timed("1,000 photos", partial(load_data, photos(Path(scratch, "many"), 1000), size=64))
        few = photos(Path(scratch, "few"), 50)
        timed("50 photos, decoded in full", partial(load_data, few, size=64, crop="adm"))

        data = load_data(archive)
        print(data)
        timed("an epoch of Batches", partial(epoch, Batches(data, BATCH)))
        for workers in (0, 2):
            pictures = ImageFolder(folder, ToTensor())
            loader = DataLoader(pictures, BATCH, shuffle=True, num_workers=workers)
            timed(f"an epoch of ImageFolder, {workers} workers", partial(epoch, loader))


if __name__ == "__main__":
    main()
