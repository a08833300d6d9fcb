"""The stand-in files here hold random pixels, in the real formats. torchvision reads them too."""

import hashlib
import io
import pickle
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from torchvision.datasets import CIFAR10, STL10

from gentools.data import load_data, published
from gentools.viz.pictures import png_bytes

RANDOM = np.random.default_rng(0)
PICTURES = RANDOM.integers(0, 256, (12, 3, 32, 32), dtype=np.uint8)
LABELS = RANDOM.integers(0, 10, 12).tolist()
ROWS = {"train": slice(0, 10), "test": slice(10, 12)}


def md5(content):
    return hashlib.md5(content).hexdigest()


def archive(owner, folder, files, monkeypatch):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in {**files, "../../stray": b"x"}.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    monkeypatch.setattr(published, f"{owner}_ARCHIVE_MD5", md5(buffer.getvalue()))
    return {getattr(published, f"{owner}_ARCHIVE"): buffer.getvalue()}


def trust(kind, files, monkeypatch):
    for listing in ("train_list", "test_list"):
        names = [name for name, _ in getattr(kind, listing)]
        monkeypatch.setattr(kind, listing, [[name, md5(files[name])] for name in names])


@pytest.fixture
def toronto(monkeypatch):
    names = [name for name, _ in CIFAR10.train_list + CIFAR10.test_list]
    rows = PICTURES.reshape(6, 2, -1)
    files = {
        name: pickle.dumps({"data": rows[i], "labels": LABELS[2 * i : 2 * i + 2]})
        for i, name in enumerate(names)
    }
    files["batches.meta"] = pickle.dumps({"label_names": list(published.CIFAR_CLASSES)})
    trust(CIFAR10, files, monkeypatch)
    monkeypatch.setitem(CIFAR10.meta, "md5", md5(files["batches.meta"]))
    return archive("CIFAR", CIFAR10.base_folder, files, monkeypatch)


@pytest.fixture
def hub(monkeypatch):
    files = {}
    for split, rows in ROWS.items():
        pngs = [png_bytes(Image.fromarray(each.transpose(1, 2, 0))) for each in PICTURES[rows]]
        table = pa.table(
            {"img": [{"bytes": png, "path": None} for png in pngs], "label": LABELS[rows]}
        )
        pq.write_table(table, buffer := io.BytesIO())
        files[f"{split}-00000-of-00001.parquet"] = buffer.getvalue()
        monkeypatch.setitem(
            published.CIFAR_HUB_SHA256, split, hashlib.sha256(buffer.getvalue()).hexdigest()
        )
    return files


def test_the_addresses_and_checksums_are_torchvisions():
    assert (CIFAR10.filename, CIFAR10.tgz_md5) == (
        published.CIFAR_ARCHIVE,
        published.CIFAR_ARCHIVE_MD5,
    )
    assert (STL10.filename, STL10.tgz_md5) == (published.STL_ARCHIVE, published.STL_ARCHIVE_MD5)


@pytest.mark.parametrize("split", ROWS)
@pytest.mark.parametrize("hub_fault", ["none", "503", "html"])
def test_cifar_comes_from_the_hub_or_else_toronto(
    root, mirror, hub, toronto, monkeypatch, split, hub_fault
):
    monkeypatch.setattr(published, "CIFAR_HUB", mirror(hub, hub_fault))
    monkeypatch.setattr(published, "CIFAR_TORONTO", mirror(toronto))
    for _ in ("online", "offline"):
        data = load_data("cifar10", split=split)
        assert np.array_equal(data.items, PICTURES[ROWS[split]])
        assert data.labels.tolist() == LABELS[ROWS[split]] and data.class_names[3] == "cat"
        monkeypatch.setattr(published, "CIFAR_HUB", "none:")
        monkeypatch.setattr(published, "CIFAR_TORONTO", "none:")
    assert (root / published.CIFAR_ARCHIVE).exists() == (hub_fault != "none")
    assert not list(root.parent.rglob("stray"))


def test_a_changed_cifar_pickle_is_named_and_never_opened(root, toronto):
    root.mkdir()
    (root / published.CIFAR_ARCHIVE).write_bytes(toronto[published.CIFAR_ARCHIVE])
    assert len(load_data("cifar10")) == 10
    (root / CIFAR10.base_folder / "data_batch_3").write_bytes(pickle.dumps("anything"))
    with pytest.raises(ValueError, match="data_batch_3: its checksum"):
        load_data("cifar10")


@pytest.mark.parametrize(
    ("name", "file"), [("cifar10", published.CIFAR_ARCHIVE), ("stl10", published.STL_ARCHIVE)]
)
def test_offline_the_error_says_what_to_put_where(root, name, file):
    with pytest.raises(ConnectionError) as error:
        load_data(name)
    assert f"Put {file} in {root}" in str(error.value) and not root.exists()


@pytest.mark.parametrize("split", published.STL_FILES)
def test_stl_is_read_as_torchvision_reads_it(root, mirror, monkeypatch, split):
    files = {f"{name}_X.bin": RANDOM.bytes(3 * 3 * 96 * 96) for name in published.STL_FILES}
    files |= {"train_y.bin": bytes([1, 10, 4]), "test_y.bin": bytes([2, 2, 7])}
    trust(STL10, files, monkeypatch)
    packed = archive("STL", STL10.base_folder, files, monkeypatch)
    monkeypatch.setattr(published, "STL_MIRRORS", [mirror(packed, "403"), mirror(packed)])

    ours, theirs = load_data("stl10", split=split), STL10(root, split)
    assert np.array_equal(ours.items, theirs.data)
    assert (
        ours.labels is None if split == "unlabeled" else np.array_equal(ours.labels, theirs.labels)
    )
    assert load_data("stl10", split=split, size=32, channels=1).shape == (1, 32, 32)
