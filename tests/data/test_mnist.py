"""The stand-in files here hold 20 bundled digits, in MNIST's real format."""

import gzip
import hashlib
import struct

import pytest
import torch
import torchvision

from gentools._places import data_folder
from gentools.data import load_data
from gentools.data.published import FASHION, MNIST

FAULTS = ["403", "503", "stall", "html", "cut", "other"]
IMAGES = "train-images-idx3-ubyte"


@pytest.fixture
def files(digits, monkeypatch, root):
    files = {}
    for prefix, rows in {"train": slice(0, 20), "t10k": slice(23, 43)}.items():
        pixels, labels = digits.items[rows].numpy().tobytes(), bytes(digits.labels[rows].tolist())
        files[f"{prefix}-images-idx3-ubyte"] = struct.pack(">4i", 2051, 20, 28, 28) + pixels
        files[f"{prefix}-labels-idx1-ubyte"] = struct.pack(">2i", 2049, 20) + labels
    for idx_set in (MNIST, FASHION):
        md5 = {name: hashlib.md5(content).hexdigest() for name, content in files.items()}
        monkeypatch.setattr(idx_set, "md5", md5)
    return files


@pytest.fixture
def use_mirrors(files, mirror, monkeypatch):
    packed = {f"{name}.gz": gzip.compress(content) for name, content in files.items()}
    return lambda *faults: monkeypatch.setattr(
        MNIST, "mirrors", [mirror(packed, f) for f in faults]
    )


def put(folder, files):
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_mirror_is_passed_over_and_the_download_is_kept(use_mirrors, digits, fault):
    use_mirrors(fault, "none")
    assert torch.equal(load_data("mnist").items, digits.items[:20])
    use_mirrors()
    assert torch.equal(load_data("mnist").labels, digits.labels[:20])


@pytest.mark.slow
def test_when_all_mirrors_fail_the_error_says_what_to_put_where(use_mirrors, root):
    use_mirrors(*FAULTS)
    with pytest.raises(ConnectionError) as error:
        load_data("mnist")
    assert f"train-labels-idx1-ubyte.gz in {root / 'MNIST' / 'raw'}" in str(error.value)
    assert not [path for path in root.rglob("[!.]*") if path.is_file()]


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize(("name", "kind"), [("mnist", "MNIST"), ("fashion-mnist", "FashionMNIST")])
def test_a_torchvision_folder_is_read_as_it_reads_it(files, root, snapshot, name, kind, split):
    put(root / kind / "raw", files)
    before = snapshot(root)
    ours = load_data(name, split=split)
    theirs = getattr(torchvision.datasets, kind)(root, train=split == "train")
    assert torch.equal(ours.items[:, 0], theirs.data) and torch.equal(ours.labels, theirs.targets)
    assert snapshot(root) == before


def test_a_damaged_file_is_named_and_left_alone(files, root, snapshot):
    put(root / "MNIST/raw", {IMAGES: files[IMAGES][:-1]})
    before = snapshot(root)
    with pytest.raises(ValueError, match=f"{IMAGES}: its checksum"):
        load_data("mnist")
    assert snapshot(root) == before


@pytest.mark.parametrize(("real", "bundled"), [(MNIST, "mnist-5k"), (FASHION, "fashion-5k")])
def test_the_real_set_contains_the_bundled_one(real, bundled):
    if len({path.stem for path in data_folder().glob(f"{real.folder}/raw/*-ubyte*")}) < 4:
        pytest.skip(f"set GENTOOLS_DATA to a folder that holds {real.folder}/raw")

    def pairs(data):
        pictures = (item.tobytes() for item in data.items.numpy())
        return set(zip(pictures, data.labels.tolist(), strict=True))

    full = load_data(real.name)
    assert (len(full), len(load_data(real.name, split="test"))) == (60_000, 10_000)
    assert pairs(load_data(bundled)) <= pairs(full)


def test_when_told_to_stay_offline_no_mirror_is_asked(use_mirrors, monkeypatch):
    use_mirrors("none")
    monkeypatch.setenv("GENTOOLS_OFFLINE", "1")
    with pytest.raises(ConnectionError, match="GENTOOLS_OFFLINE"):
        load_data("mnist")


@pytest.mark.parametrize("value", ["0", "false", "No", "off", ""])
def test_an_offline_switch_that_is_off_is_off(use_mirrors, monkeypatch, digits, value):
    use_mirrors("none")
    monkeypatch.setenv("GENTOOLS_OFFLINE", value)
    assert torch.equal(load_data("mnist").items, digits.items[:20])


@pytest.mark.parametrize("name", [IMAGES, f"{IMAGES}.gz"])
def test_a_cut_file_is_fetched_again(files, root, use_mirrors, digits, name):
    content = gzip.compress(files[IMAGES]) if name.endswith(".gz") else files[IMAGES]
    put(root / "MNIST/raw", {name: content[:999]})
    use_mirrors("none")
    assert torch.equal(load_data("mnist").items, digits.items[:20])
    use_mirrors()
    assert len(load_data("mnist")) == 20
