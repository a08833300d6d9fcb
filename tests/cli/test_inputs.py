"""Inputs that a command finds by itself, conditions on the command line, and their protection."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from gentools.data import Dataset, load_data, save_npz, to_uint8
from gentools.training import Training, load_model
from gentools.viz import save_images

QUICK = "--steps 2 --batch-size 2 --preview-every 0"


@pytest.fixture
def photos(gentools, tiny):
    Path("project/photos").mkdir(parents=True)
    save_images([f"project/photos/{index:06}.png" for index in range(10)], tiny.items)


def config(run):
    return json.loads(Path(run, "config.json").read_text())


@pytest.mark.slow
def test_the_bases_data_and_size_travel_even_when_the_project_moves(gentools, photos):
    gentools(f"train --data project/photos --size 6 --crop adm --out project/base {QUICK}")
    shutil.move("project", "moved")
    command = f"train --init moved/base --objective distil --out student {QUICK}"
    assert gentools(command).status == 0
    assert config("student")["fingerprint"] == config("moved/base")["fingerprint"]

    assert gentools(f"train --init moved/base --data fashion-5k --out tuned {QUICK}").status == 0
    assert (config("tuned")["shape"], config("tuned")["crop"]) == ([1, 6, 6], "adm")

    shutil.rmtree("moved/base")
    assert "from step 2" in gentools(f"{command} --steps 3").out


def test_other_data_under_the_bases_name_is_not_taken(gentools, tiny, tiny_npz):
    list(Training(Dataset(255 - tiny.items, name="tiny.npz"), "base", steps=1, batch_size=2))
    assert "not the data that base was trained on" in gentools("train --init base --out new").err


@pytest.mark.parametrize(
    "flags",
    [
        "--start project/photos/000001.png --out project/photos/000001.png",
        "--start project/photos/000001.png --out project/../project/photos/000001.png",
        "--start project/photos/000001.png --out project/photos",
        "--start project/photos --out project/photos",
        "--start project/photos --out project/photos/new.png",
        "--start tiny.npz --out tiny.npz",
        pytest.param("--start tiny.npz --out link.npz", marks=pytest.mark.posix),
    ],
)
def test_an_edit_never_replaces_or_joins_its_input(gentools, photos, tiny_npz, snapshot, flags):
    if "link" in flags:
        Path("link.npz").symlink_to(tiny_npz)
    before = snapshot(Path())
    status, _, said = gentools(f"sample pretrained-digits --n 10 {flags}")
    assert status == 1 and "--out" in said and snapshot(Path()) == before


def test_samples_stay_out_of_the_training_data_under_any_name(gentools, photos, snapshot):
    gentools(f"train --data project/photos --out run {QUICK}")
    before = snapshot(Path())
    assert "read as part of that data" in gentools("sample run --out project/photos/a.png").err
    assert snapshot(Path()) == before
    assert gentools("sample run --n 1 --out elsewhere/photos/a.png").status == 0


def test_a_picture_condition_is_needed_and_is_taken_in_order(gentools, photos, tiny):
    list(Training(replace(tiny, conditions={"grey": tiny.items}), "run", steps=3, batch_size=4))
    for flags in "", "--start project/photos":
        assert "needs the condition 'grey'" in gentools(f"sample run --out a.npz {flags}").err
    assert gentools("sample run --n 12 --condition grey=project/photos --out a.npz").status == 0
    expected, _ = load_model("run").sample(12, conditions={"grey": tiny.items})
    assert torch.equal(load_data("a.npz").items, to_uint8(expected))


@pytest.mark.parametrize(
    ("source", "value"),
    [("false", [0.0]), ("0.5,-1", [0.5, -1.0]), ("rows.npy", [1.0, 2.0]), ("none", None)],
)
def test_a_condition_may_be_numbers_a_file_or_none(gentools, source, value):
    data = Dataset(torch.randn(8, 2), conditions={"size": torch.randn(8)})
    list(Training(data, "run", steps=3, batch_size=4))
    np.save("rows.npy", [1.0, 2.0])
    assert gentools(f"sample run --n 3 --condition size={source} --out a.npz").status == 0
    expected, _ = load_model("run").sample(3, conditions={"size": value})
    assert torch.equal(load_data("a.npz").items, expected)
    for wrong, message in {
        "size=big": "rows of 1",
        "age=1": "it has size",
        "size": "NAME=SOURCE",
    }.items():
        assert message in gentools(f"sample run --condition {wrong} --out b.npz").err


@pytest.mark.slow
@pytest.mark.parametrize("command", ["sample --n 1", "plot"])
def test_the_validation_set_and_the_bases_data_are_inputs_too(gentools, photos, snapshot, command):
    for name in "more", "held-out":
        shutil.copytree("project/photos", name)
    gentools(f"train --data project/photos --out base {QUICK}")
    gentools(f"train --data more --init base --validation held-out --out run {QUICK}")
    before = snapshot(Path())
    for folder in "project/photos", "more", "held-out":
        assert "would be replaced" in gentools(f"{command} run --out {folder}/000001.png").err
    assert snapshot(Path()) == before


def test_edits_keep_their_own_classes_unless_labels_are_given(gentools, tiny):
    save_npz("start.npz", tiny.items[:3], torch.tensor([1, 0, 1]), class_names=("3", "7"))
    for flags, labels in {"": [7, 3, 7, 7], "--label 2 --label 5": [2, 5, 2, 5]}.items():
        gentools(f"sample pretrained-digits --start start.npz --n 4 --out a.npz {flags}")
        assert load_data("a.npz").labels.tolist() == labels
