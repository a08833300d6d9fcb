"""Store assets in the package: arrays compressed, and models with half-precision weights."""

import io
import shutil
from pathlib import Path
from typing import Any
from zipfile import ZIP_LZMA, ZipFile, ZipInfo

import numpy as np
from safetensors.torch import load_file, save_file

from gentools._places import ASSETS
from gentools.data import Dataset
from gentools.training import Training
from gentools.viz import progress_bar


def bundle_arrays(name: str, arrays: dict[str, np.ndarray]) -> None:
    """Write `NAME.npz` with LZMA. Unlike NumPy's deflate, it finds what similar pictures share."""
    with ZipFile(ASSETS / f"{name}.npz", "w") as packed:
        for key, array in arrays.items():
            np.save(buffer := io.BytesIO(), array)
            packed.writestr(ZipInfo(f"{key}.npy"), buffer.getvalue(), ZIP_LZMA)


def train(run: Path, data: Dataset, **settings: Any) -> None:
    """Train on the CPU in fp32. A second call resumes the run."""
    for _ in progress_bar(Training(data, run, device="cpu", precision="fp32", **settings)):
        pass


def train_and_bundle(name: str, data: Dataset, **settings: Any) -> None:
    """Train in `runs/NAME`, and copy what sampling needs into the package's assets."""
    run, bundled = Path("runs", name), ASSETS / name
    train(run, data, **settings)
    bundled.mkdir(exist_ok=True)
    shutil.copy(run / "config.json", bundled)
    for file in "ema.safetensors", "autoencoder.safetensors":
        if (run / file).is_file():
            weights = load_file(run / file)
            save_file({key: each.half() for key, each in weights.items()}, bundled / file)
