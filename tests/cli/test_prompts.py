from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gentools.viz import save_images

CAPTIONS = ["a red cat", "A dog, blue."] * 5


@pytest.mark.parametrize("layout", ["beside", "metadata"])
@pytest.mark.slow
def test_captioned_pictures_train_and_prompts_cycle(gentools, tiny, layout):
    Path("photos").mkdir()
    save_images([f"photos/{i}.png" for i in range(10)], tiny.items)
    if layout == "beside":
        for i, caption in enumerate(CAPTIONS):
            Path(f"photos/{i}.txt").write_text(caption + "\r\n", encoding="utf-8-sig")
    else:
        rows = [f'{i}.png,"{caption}"' for i, caption in enumerate(CAPTIONS)]
        Path("photos/metadata.csv").write_text("\n".join(["file_name,text", *rows]))
    assert "dit-small" in gentools("train --data photos --steps 3 --batch-size 4 --out run").out

    def drawn(flags):
        outcome = gentools(f"sample run --n 4 --steps 2 --out a.npz {flags}")
        assert outcome.status == 0, outcome.err
        return np.load("a.npz")["arr_0"].astype(int)

    both, cats, dogs = map(drawn, ["--prompt cat --prompt dog", "--prompt CAT!", "--prompt dog"])
    assert (both[::2] == cats[::2]).all() and (both[1::2] == dogs[1::2]).all()
    assert (cats != dogs).any() and (drawn("--prompt cat --negative-prompt dog") != cats).any()
    assert "'zebra'" in gentools("sample run --n 1 --steps 1 --prompt red,zebra --out a.gif").err
    refused = gentools("sample run --prompt zebra --out b.png")
    assert refused.status == 1 and "'zebra'" in refused.err and not Path("b.png").exists()


@pytest.mark.slow
def test_a_photo_of_any_size_is_edited_and_a_lora_is_scaled(gentools):
    Path("mine").mkdir()
    Image.new("RGB", (90, 50), (255, 0, 0)).save("mine/red.png")
    edit = "sample pretrained-emoji --prompt cat --start mine/red.png --n 2 --out a.npz"
    assert gentools(f"{edit} --strength 0").status == 0
    assert (np.load("a.npz")["arr_0"] == np.full((2, 32, 32, 3), (255, 0, 0))).all()

    flags = "--init pretrained-emoji --lora 2 --steps 2 --batch-size 2 --preview-every 0"
    assert gentools(f"train --data mine --size 32 --out run {flags}").status == 0
    for source, out in {
        "run --lora-scale 0": "off",
        "run": "on",
        "pretrained-emoji": "base",
    }.items():
        assert gentools(f"sample {source} --prompt cat --n 1 --steps 2 --out {out}.npy").status == 0
    off, on, base = (np.load(f"{name}.npy").astype(int) for name in ("off", "on", "base"))
    assert abs(off - base).max() <= 1 < abs(on - base).max()
