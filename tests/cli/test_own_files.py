"""The user's data goes all the way, and comes to no harm."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from gentools.cli import data as data_command
from gentools.cli import sample as sample_command
from gentools.data import load_data, save_npy
from gentools.training import Training
from gentools.viz import save_images


@pytest.fixture
def files(gentools, tiny, tiny_npz):
    Path("photos").mkdir()
    save_images([f"photos/{i:06}.png" for i in range(10)], tiny.items)
    save_npy("tiny.npy", tiny.items, tiny.labels)


@pytest.mark.parametrize(
    "line",
    [
        "data tiny.npz --size 4 --out tiny.npz",
        "data tiny.npy --out photos/../tiny.npy",
        "data photos --out photos/000003.png",
        "data . --out tiny.npz",
        "data tiny.npy --out tiny.labels.npy",
        "data tiny.labels.npy --out tiny.npy",
    ],
)
def test_data_never_replaces_its_input(gentools, files, snapshot, line):
    before = snapshot(Path())
    assert "would be replaced" in gentools(line).err and snapshot(Path()) == before


@pytest.mark.parametrize(
    ("data", "out"),
    [
        ("tiny.npz", "tiny.npz"),
        ("tiny.npy", "./tiny.npy"),
        ("photos", "photos"),
        ("photos", "photos/000003.png"),
    ],
)
def test_samples_never_replace_the_training_data(gentools, files, snapshot, data, out):
    list(Training(load_data(data, size=6), "run", steps=1, batch_size=2))
    before = snapshot(Path())
    assert "would be replaced" in gentools(f"sample run --n 10 --steps 1 --out {out}").err
    assert snapshot(Path()) == before
    assert [gentools("sample run --n 1 --steps 1 --out new.npz").status for _ in range(2)] == [0, 0]


@pytest.mark.slow
def test_a_run_may_live_among_its_pictures(gentools, files):
    for steps in (1, 2):
        assert gentools(f"train --data photos --out photos/runs/a --steps {steps}").status == 0
    assert gentools("sample photos/runs/a --n 1 --steps 1 --out photos/runs/a/mine.png").err == ""
    assert len(load_data("photos")) == 10
    status, _, said = gentools("sample photos/runs/a --n 1 --steps 1 --out photos/new.png")
    assert status == 1 and "read as part of" in said and not Path("photos/new.png").exists()


@pytest.mark.parametrize(
    "line",
    [
        "data mnist-5k --out tiny.npz/a.npz",
        "train --data mnist-5k --out tiny.npz/run",
        "train --data mnist-5k --out tiny.npz",
        "sample pretrained-digits --out tiny.npz/deep/a.png",
        "export nothing --out tiny.npz/a",
        "grade nothing --out tiny.npz/marks.csv",
        "assign 99 --out tiny.npz",
    ],
)
def test_an_out_that_cannot_be_written_is_found_before_the_work(
    gentools, tiny_npz, monkeypatch, line
):
    monkeypatch.delattr(data_command, "load_data")
    monkeypatch.delattr(sample_command, "sample_with_bar")
    assert gentools(line).err.startswith("gentools: cannot write tiny.npz")


def test_a_batch_that_no_memory_holds_is_refused_at_once(gentools):
    said = gentools("sample pretrained-digits --n 200000 --batch-size 200000 --out a.npy").err
    assert "lower batch_size to 171,196" in said and not Path("a.npy").exists()


@pytest.mark.parametrize("allocate", [torch.empty, np.empty, bytearray])
def test_a_request_too_large_for_memory_gets_a_sentence(gentools, monkeypatch, allocate):
    monkeypatch.setattr(data_command, "load_data", lambda *_: allocate(2**55))
    assert "needs more memory than there is" in gentools("data mnist-5k").err


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["train --config deep.yaml", "grade . --out m.csv --rubric deep.yaml"]
)
def test_so_does_yaml_that_is_nested_too_deeply(gentools, line):
    Path("deep.yaml").write_text("model: " + "[" * 1200 + "]" * 1200)
    assert gentools(line).err == "gentools: deep.yaml is nested too deeply to be read\n"


@pytest.mark.slow
@pytest.mark.parametrize("channels", [3, 5])
def test_rectangles_and_bands_go_all_the_way(gentools, quick_classifier, channels):
    np.save("a.npy", np.random.default_rng(0).integers(0, 4096, (12, 20, 30, channels), "u2"))
    Path("c.yaml").write_text("data: a.npy\nsize: 6x14\nlevels: [0, 4095]\nout: run\nsteps: 2\n")
    assert gentools("train --config c.yaml").status == 0
    for out in ("s.npz", "s.png"):
        assert gentools(f"sample run --n 4 --steps 1 --out {out}").status == 0
    assert load_data("s.npz").shape == (channels, 6, 14) and Image.open("s.png").size == (29, 13)
    for samples in ("run --n 4 --steps 1", "s.npz"):
        assert json.loads(gentools(f"eval {samples} --data a.npy --json").out)["shape"] == [
            channels,
            6,
            14,
        ]
    assert ("cannot hold 5" in gentools("sample run --n 1 --out each").err) == (channels == 5)


def test_captions_reach_a_network_that_can_read_them_and_stop_no_other(files):
    for i in range(10):
        Path(f"photos/{i:06}.txt").write_text("ab")
    data, heard = load_data("photos"), []

    class Reader(nn.Conv2d):
        def forward(self, x, time, label, text):
            heard.extend(text.tolist())
            return super().forward(x)

    list(Training(data, model=Reader(1, 1, 1), steps=1, label_dropout=0))
    assert heard[-1] == [*b"ab"]
    with pytest.warns(UserWarning, match="reads no captions"):
        list(Training(data, "run", model="unet-small", steps=1, batch_size=2))
    assert [step.number for step in Training(data, "run", steps=2)] == [2]


@pytest.mark.parametrize("out", ["packed.npz", "packed.npy"])
def test_packing_keeps_the_class_names_and_the_captions(gentools, tiny, out):
    for name in ("pets/3", "pets/10", "pets/drafts"):
        Path(name).mkdir(parents=True)
        save_images([f"{name}/a.png"], tiny.items[:1])
        Path(f"{name}/a.txt").write_text(f"one of {name}")
    assert gentools(f"data pets --ignore drafts --out {out}").status == 0
    packed = load_data(out)
    assert [packed.class_names[label] for label in packed.labels] == ["10", "3"]
    assert packed.captions == ["one of pets/10", "one of pets/3"]


@pytest.mark.slow
def test_patterns_work_in_a_config_file(gentools, files):
    Path("photos/broken.png").write_bytes(b"")
    Path("c.yaml").write_text("data: photos\nignore: broken.png, *9.png\nout: run\nsteps: 1\n")
    assert gentools("train --config c.yaml").status == 0
    assert gentools("train --config c.yaml --steps 2").status == 0
    stored = json.loads(Path("run/config.json").read_text())["fingerprint"]
    assert stored == load_data("photos", ignore=["broken.png", "*9.png"]).fingerprint()
