"""A run on latents is an ordinary run to every command."""

import json
from pathlib import Path

import pytest
from PIL import Image

from gentools.data import load_data, to_channels
from gentools.data.creatures import random_creatures
from gentools.viz import save_images


@pytest.mark.slow
def test_grey_pictures_go_in_and_coloured_ones_come_out(gentools, quick_classifier):
    data = random_creatures(16).as_dataset()
    Path("set/grey").mkdir(parents=True)
    save_images([f"set/{i}.png" for i in range(16)], data.items)
    save_images([f"set/grey/{i}.png" for i in range(16)], to_channels(data.items, 1))
    rows = [f'{i}.png,grey/{i}.png,"{caption}"' for i, caption in enumerate(data.captions)]
    Path("set/metadata.csv").write_text("\n".join(["file_name,grey_file_name,text", *rows]))

    trained = gentools(
        "train --data set --steps 4 --batch-size 4 --autoencoder-share 0.5 --out run"
    )
    assert trained.status == 0 and "First the autoencoder is tuned" in trained.out
    assert Image.open("run/samples/step-00000004.png").height > 4 * 64

    sample = "sample run --condition grey=set/grey --prompt creature --steps 2 --n 3"
    for out in "coloured", "edited.npz --start set/0.png", "film.gif":
        assert gentools(f"{sample} --out {out}").status == 0
    assert load_data("coloured").shape == load_data("edited.npz").shape == (3, 64, 64)

    scored = gentools("eval run --data set --n 70 --steps 1 --json")
    assert json.loads(scored.out)["n"] == 70
    assert "Resuming" in gentools("train --data set --steps 5 --out run").out
