"""Rebuild the bundled `pretrained-digits`: the recipe of `unet-small`, on all of MNIST."""

import shutil
import tempfile
from pathlib import Path

from gentools._places import ASSETS
from gentools.data import load_data
from gentools.training import Training
from gentools.viz import progress_bar

STEPS, BUNDLED = 20_000, "pretrained-digits"


def main() -> None:
    with tempfile.TemporaryDirectory() as run:
        training = Training(load_data("mnist"), run, model="unet-small", steps=STEPS, device="cpu")
        for _ in progress_bar(training):
            pass
        (ASSETS / BUNDLED).mkdir(exist_ok=True)
        for name in ("config.json", "ema.safetensors"):
            shutil.copy(Path(run, name), ASSETS / BUNDLED)


if __name__ == "__main__":
    main()
