"""Released code reads some sources. Today's must read them the same, and resume their runs."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from gentools.data import load_data, subset
from gentools.training import Training

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

TRAINS = """
import gentools, os
from gentools.data import load_data, subset
from gentools.training import Training
assert gentools.__file__.startswith(os.getcwd())
for name in ("photos", "listed", "scans"):
    data = subset(load_data(name, size=8), 2) if name == "photos" else load_data(name, size=8)
    list(Training(data, f"runs/{name}", steps=1, batch_size=2, device="cpu"))
"""
READS = """
import gentools, json, os, pathlib
from gentools.data import load_data, save_npy, save_npz
assert gentools.__file__.startswith(os.getcwd())
packed = load_data("sets/classes")
save_npz("sets/packed.npz", packed.items, packed.labels)
save_npy("sets/packed.npy", packed.items, packed.labels)
read = {}
for path in pathlib.Path("sets").iterdir():
    for split in ("train", "test"):
        try:
            data = load_data(path, split=split)
        except ValueError:
            continue
        read[f"{path.name} {split}"] = data.fingerprint(), data.class_names
pathlib.Path("read.json").write_text(json.dumps(read))
"""


@pytest.fixture
def run_released(package_at, tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(commit, program):
        shutil.copytree(package_at(commit) / "gentools", "gentools")
        subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)

    return run


@pytest.mark.extended
def test_runs_of_the_first_release_resume_on_their_data(run_released, tmp_path, cache, digits):
    for folder in ("photos/a", "photos/b", "listed", "scans"):
        (tmp_path / folder).mkdir(parents=True)
    for i, name in enumerate("ab"):
        digit = Image.fromarray(digits.items[i, 0].numpy())
        digit.resize((1400, 1000)).save(f"photos/{name}/1.jpg")
        (tmp_path / f"photos/{name}/1.txt").write_text("a digit")
        digit.save(f"listed/{name}.png")
        Image.fromarray(np.asarray(digit).astype("u2") * 16).save(f"scans/{name}.tif")
    (tmp_path / "listed/metadata.csv").write_text("file_name,label\na.png,x\nb.png,y\n")
    run_released("fc9fb5b", TRAINS)
    old_entries = set(cache.rglob("*.npy"))

    photos = load_data("photos", size=8)
    sets = {"photos": subset(photos, 2), "listed": load_data("listed", size=8)}
    assert sets["photos"].captions and sets["listed"].class_names == ("x", "y")
    assert load_data("scans", size=8).items.max() > 100  # The release did not scale these.
    assert len(old_entries) == 3 and not any(path.exists() for path in old_entries)

    sets["scans"] = load_data("scans", size=8, levels=(0, 65_535))
    for name, data in sets.items():
        assert [step.number for step in Training(data, f"runs/{name}", steps=2)] == [2]
    exact = photos.undrafted().items
    assert not torch.equal(exact, photos.items) and (exact.int() - photos.items).abs().max() <= 4


def write_sets(folder):
    random = np.random.default_rng(0)

    def pixels(*shape):
        return random.integers(0, 256, shape, dtype=np.uint8)

    def put(name, pictures=(), **others):
        """`others` are named with `__` for a slash, and `_` for the last dot."""
        for picture in pictures:
            (path := folder / name / picture).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels(8, 8, 3)).save(path)
        for key, content in others.items():
            path = folder / name / ".".join(key.replace("__", "/").rsplit("_", 1))
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_text(content, encoding="utf-8")
            elif isinstance(content, dict):
                np.savez(path, **content)
            elif path.suffix == ".tif":
                tifffile.imwrite(path, content, photometric="minisblack")
            else:
                np.save(path, content)

    def table(rows):
        return "".join(",".join(map(str, row)) + "\n" for row in rows)

    flat = ["b.png", "A.jpg", "10.png", "9.png"]
    classes = [f"{name}/{n}.png" for name in ("dog", "Cat", "10", "9") for n in (2, 10)]
    put("flat", [*flat, "more/a.png"], README_md="hello", notes_txt="hello")
    put("classes", classes, sizes_csv="file,width\ndog/2.png,8\n")
    put("splits", [f"{split}/{name}" for split in ("seg_train", "seg_test") for name in classes])
    put("domains", [f"{name}/a.png" for name in ("trainA", "trainB", "testA", "testB")])
    put("captions", flat, b_txt="a  b\n", A_txt="caf\u00e9")
    rows = "file_name,caption,class,artist\nb.png,x,7,p\nA.jpg,y,3,q\nb.png,z,7,p\n9.png,,3,q\n"
    put("metadata", flat, metadata_csv=rows)
    put("paired", flat, metadata_csv="image,Edge Map_file_name\nb.png,9.png\nA.jpg,10.png\n")
    put("lines", flat[:1], metadata_jsonl='{"file_name": "b.png", "text": ["a b c d", "e f g h"]}')
    put("scans", a_tif=pixels(3, 8, 9).astype("u2") * 16, b_tif=pixels(8, 9).astype("u2"))
    put("doodles", cat_npy=pixels(2, 784), train_npy=pixels(3, 784))
    put("arrays", x_train_npy=pixels(3, 8, 8), y_train_npy=[2, 0, 1], x_test_npy=pixels(2, 8, 8))
    put("singles", a__1_npy=pixels(8, 8, 3) / 255, b__1_npz={"img": pixels(3, 8, 8) / 255})
    header = ["label", *(f"pixel{i}" for i in range(64))]
    put("kaggle", train_csv=table([header, *pixels(4, 65)]), test_csv=table(pixels(3, 64)))
    keras = {"x_train": pixels(3, 8, 8), "y_train": ["b", "a", "b"], "x_test": pixels(2, 8, 8)}
    put("", keras_npz=keras, points_npy=random.normal(size=(9, 2)), names_txt="anna\nbob \n")
    put("", latents_npy=random.normal(size=(3, 2, 4, 8, 8)), signals_npy=pixels(3, 2, 50) / 9)
    for kind in ("zip", "gztar"):
        shutil.make_archive(folder / "splits", kind, folder, "splits")
    shutil.make_archive(folder / "classes/backup", "zip", folder / "classes", "dog")


def test_what_the_last_release_read_rightly_is_read_the_same(run_released, tmp_path):
    write_sets(tmp_path / "sets")
    run_released("cbefa04", READS)
    then = json.loads((tmp_path / "read.json").read_text())
    sources = {path.name for path in (tmp_path / "sets").iterdir()} - {"packed.labels.npy"}
    assert {key.split()[0] for key in then} == sources

    now = {}
    for key in then:
        name, split = key.split()
        data = load_data(tmp_path / "sets" / name, split=split)
        now[key] = [data.fingerprint(), list(data.class_names)]
    assert now == then
