"""How fast a zip of class folders loads, cold and warm, beside torchvision's `ImageFolder`."""

import argparse
import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

from gentools.data import Batches, load_data

BATCH = 128


def timed(name: str, work: Callable[[], object]) -> None:
    started = time.perf_counter()
    work()
    print(f"{name:40}{time.perf_counter() - started:7.2f} s", flush=True)


def epoch(loader: Iterable[object]) -> None:
    for _ in loader:
        pass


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

        data = load_data(archive)
        print(data)
        timed("an epoch of Batches", partial(epoch, Batches(data, BATCH)))
        for workers in (0, 2):
            pictures = ImageFolder(folder, ToTensor())
            loader = DataLoader(pictures, BATCH, shuffle=True, num_workers=workers)
            timed(f"an epoch of ImageFolder, {workers} workers", partial(epoch, loader))


if __name__ == "__main__":
    main()
