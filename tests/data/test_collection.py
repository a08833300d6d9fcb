"""Folders and zips, as people lay them out. Each picture is one grey level, which identifies it."""

import io
import os
import zipfile

import lmdb
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.datasets import ImageFolder

from gentools.data import cache as caching
from gentools.data import collection, files, load_data

CLUTTER = {
    ".DS_Store": b"x",
    "cat/Thumbs.db": b"x",
    "notes.txt": b"BM is no bitmap",
    "docs/model.h5": b"\x89HDF\r\n\x1a\n",
    "cat/._1.png": b"x",
    "__MACOSX/cat/._1.png": b"x",
    "cat/.ipynb_checkpoints/1-checkpoint.png": 99,
    ".ipynb_checkpoints/a.png": 99,
}
PETS = {"cat/1.png": 1, "cat/kittens/2.PNG": 2, "dog/1.bmp": 3}


def encoded(content, size=(4, 4), mode="L"):
    if isinstance(content, bytes):
        return content
    buffer = io.BytesIO()
    if isinstance(content, int):
        Image.new("L", size, content).convert(mode).save(buffer, "PNG")
    elif isinstance(content, dict):
        np.savez(buffer, **content)
    else:
        np.save(buffer, content)
    return buffer.getvalue()


def write_folder(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(content))
    return folder


def write_zip(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in reversed(contents.items()):
            archive.writestr(name, encoded(content))
    return path


@pytest.fixture(params=["folder", "zip"])
def make(request, tmp_path):
    if request.param == "zip":
        return lambda contents: write_zip(tmp_path / "my set.ZIP", contents)
    return lambda contents: write_folder(tmp_path / "my set", contents)


def found(data):
    levels = data.items[:, 0, 0, 0].tolist()
    if data.labels is None:
        return levels
    return [
        (data.class_names[label], level) for label, level in zip(data.labels, levels, strict=True)
    ]


def under(folder, contents):
    return {folder + name: content for name, content in contents.items()}


@pytest.mark.parametrize("wrapper", ["", "pets/", "pets/pets/", "train/"])
def test_class_folders_among_clutter(make, wrapper):
    source = make(under(wrapper, PETS | CLUTTER) | {"README.md": b"hello"})
    assert found(load_data(source)) == [("cat", 1), ("cat", 2), ("dog", 3)]


def test_it_agrees_with_torchvisions_image_folder(tmp_path, digits):
    for i, name in enumerate(["b", "A", "10", "9"] * 3):
        (tmp_path / name).mkdir(exist_ok=True)
        Image.fromarray(digits.items[i, 0].numpy()).convert("RGB").save(
            tmp_path / f"{name}/{i}.jpg"
        )
    ours, theirs = load_data(tmp_path), ImageFolder(tmp_path)
    assert (ours.labels.tolist(), list(ours.class_names)) == (theirs.targets, theirs.classes)
    assert np.array_equal(ours.items.permute(0, 2, 3, 1), [np.array(x) for x, _ in theirs])
    assert load_data(theirs).fingerprint() == ours.fingerprint()


def test_celeba_is_flat_inside_a_folder_beside_its_lists(make):
    pictures = under("img_align_celeba/", {"000002.jpg": 2, "000001.jpg": 1})
    assert found(load_data(make(pictures | {"list_attr_celeba.txt": b"202599\n"}))) == [1, 2]


def test_afhq_and_imagenet_have_folders_for_splits(make):
    source = make(under("afhq/train/", PETS) | under("afhq/Val/", {"cat/a.jpg": 7, "dog/a.jpg": 8}))
    assert found(load_data(source)) == [("cat", 1), ("cat", 2), ("dog", 3)]
    for split in ("val", "test"):
        assert found(load_data(source, split=split)) == [("cat", 7), ("dog", 8)]
    with pytest.raises(ValueError, match="choose from train, val"):
        load_data(source, split="unlabeled")


def test_a_train_among_vehicles_is_a_class(make):
    source = make({"car/a.png": 1, "train/a.png": 2})
    assert found(load_data(source)) == [("car", 1), ("train", 2)]
    with pytest.raises(ValueError, match="no split 'test'"):
        load_data(source, split="test")


def test_a_picture_outside_the_class_folders_is_named_at_every_load(make):
    source = make(PETS | {"cover.png": 9})
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"cover\.png.* lies outside"):
            assert found(load_data(source)) == [1, 2, 9, 3]


def test_windows_slashes_and_mac_accents_change_nothing(tmp_path):
    clean = write_zip(tmp_path / "a.zip", {"\u00e9/a.png": 1, "f/a.png": 2})
    odd = write_zip(tmp_path / "b.zip", {"x\\e\u0301\\a.png": 1, "x\\f\\": b"", "x\\f\\a.png": 2})
    assert found(load_data(odd)) == found(load_data(clean)) == [("f", 2), ("\u00e9", 1)]


@pytest.mark.posix
def test_links_are_followed_but_not_round_a_loop(tmp_path):
    write_folder(tmp_path, {"set/cat/a.png": 1, "elsewhere/a.png": 2})
    (tmp_path / "set/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/cat/up").symlink_to(tmp_path / "set")
    assert found(load_data(tmp_path / "set")) == [("cat", 1), ("dog", 2)]
    (tmp_path / "set/cat/lost.png").symlink_to(tmp_path / "gone.png")
    with pytest.raises(ValueError, match=r"lost\.png"):
        load_data(tmp_path / "set")


def test_mixed_sizes_and_modes(make):
    sizes = [(300, 200), (150, 400), (90, 90)]
    source = make(
        {f"{i}.png": encoded(i, sizes[i], mode) for i, mode in enumerate(["L", "RGB", "P"])}
    )
    with pytest.warns(UserWarning, match="several sizes, so they are now 64 x 64"):
        data = load_data(source)
    assert (data.shape, found(data)) == ((3, 64, 64), [0, 1, 2])
    assert load_data(source, size=5, channels=1, crop="adm").shape == (1, 5, 5)


@pytest.mark.parametrize("keep", [0, 20, 400])
def test_a_damaged_picture_is_named_and_nothing_is_cached(make, cache, digits, keep):
    Image.fromarray(digits.items[:10].reshape(280, 28).numpy()).save(whole := io.BytesIO(), "PNG")
    with pytest.raises(ValueError, match=r"bad\.png"):
        load_data(make(PETS | {"dog/bad.png": whole.getvalue()[:keep]}), size=4)
    assert not list(cache.glob("pictures/[!.]*")) and not list(cache.rglob("*.partial"))


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)], ids=["channels first", "channels last"])
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("suffix", ["npy", "npz"])
def test_celeba_hq_is_a_folder_of_arrays(make, order, batched, suffix):
    pictures = np.random.default_rng(0).integers(0, 256, (3, 3, 8, 6), dtype=np.uint8)
    arrays = [
        each.transpose(order)[None] if batched else each.transpose(order) for each in pictures
    ]
    contents = {f"{i}.{suffix}": {"img": a} if suffix == "npz" else a for i, a in enumerate(arrays)}
    data = load_data(make(contents))
    assert np.array_equal(data.items, pictures) and data.labels is None


def test_imagenet_64_is_batches_of_flat_rows_labelled_from_one(make):
    pictures = np.random.default_rng(0).integers(0, 256, (6, 3, 64, 64), dtype=np.uint8)
    rows, labels = pictures.reshape(3, 2, -1), np.array([[1, 1000], [5, 5], [7, 8]])
    names = ["part1/train_data_batch_1.npz", "part2/train_data_batch_6.npz", "val_data.npz"]
    batches = [{"data": rows[i], "labels": labels[i], "mean": rows[i].mean(0)} for i in range(3)]
    source = make(dict(zip(names, batches, strict=True)))
    data = load_data(source)
    assert np.array_equal(data.items, pictures[:4]) and data.labels.tolist() == [0, 999, 4, 4]
    assert load_data(source, split="test").labels.tolist() == [6, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [(np.zeros((4, 4, 3)), "as uint8"), (np.array([{}]), "pickled"), (b"\x93NUMPY", "damaged")],
)
def test_a_bad_array_is_named(make, content, message):
    with pytest.raises(ValueError, match=rf"b\.npy.*{message}"):
        load_data(make({"a.npy": np.zeros((4, 4, 3), np.uint8), "b.npy": content}))


def test_lsun_is_an_lmdb_database_for_each_split(tmp_path):
    for split, levels in {"train": range(60), "val": [200]}.items():
        folder = tmp_path / f"church_outdoor_{split}_lmdb"
        with lmdb.open(str(folder)) as database, database.begin(write=True) as writer:
            for level in levels:
                writer.put(f"{level:040x}".encode(), encoded(level))
    train = tmp_path / "church_outdoor_train_lmdb"
    assert found(load_data(train)) == found(load_data(tmp_path)) == [*range(60)]
    assert found(load_data(tmp_path, split="val")) == [200]
    os.truncate(train / "data.mdb", 3 * 4096)
    with pytest.raises(ValueError, match="damaged"):
        load_data(train)


def test_a_zip_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 1000)
    with pytest.raises(ValueError, match="limit"):
        load_data(write_zip(tmp_path / "a.zip", {"a.png": bytes(1001)}))


def test_a_set_too_large_for_the_disk_is_refused_before_decoding(make, monkeypatch):
    monkeypatch.setattr(caching.shutil, "disk_usage", lambda _: type("Usage", (), {"free": 47}))
    with pytest.raises(ValueError, match="smaller size"):
        load_data(make(PETS))


def test_a_warm_load_decodes_nothing_and_changing_it_leaves_the_cache_alone(make, monkeypatch):
    source = make(PETS)
    load_data(source).items.zero_()
    monkeypatch.delattr(collection, "files_in")
    assert found(load_data(source)) == [("cat", 1), ("cat", 2), ("dog", 3)]


def test_the_cache_notices_every_change_and_keeps_one_entry(tmp_path, cache):
    def bmp(level):
        Image.new("L", (4, 4), level).save(tmp_path / "a.bmp")
        kept = level if os.name == "nt" else 0  # Windows keeps no other time of a change
        os.utime(tmp_path / "a.bmp", (kept, kept))  # as a copying tool might; the size is the same

    for change, expected in [
        (lambda: bmp(1), [1]),
        (lambda: bmp(2), [2]),
        (lambda: write_folder(tmp_path, {"b.png": 3}), [2, 3]),
        (lambda: (tmp_path / "b.png").rename(tmp_path / "0.png"), [3, 2]),
        (lambda: (tmp_path / "a.bmp").unlink(), [3]),
    ]:
        change()
        assert found(load_data(tmp_path)) == expected
    assert len(list(cache.rglob("*.npy"))) == 1


@pytest.mark.parametrize("suffix", ["npy", "json"])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-3] + b"000"])
def test_a_damaged_cache_is_made_again(tmp_path, cache, suffix, damage):
    expected = load_data(write_folder(tmp_path, PETS)).fingerprint()
    (entry,) = cache.rglob(f"*.{suffix}")
    entry.write_bytes(damage(entry.read_bytes()))
    assert load_data(tmp_path).fingerprint() == expected


def test_a_large_set_is_served_from_disk_under_the_same_fingerprint(tmp_path, monkeypatch):
    small = load_data(write_folder(tmp_path, PETS))
    monkeypatch.setattr(caching, "MOST_IN_MEMORY", 10)
    monkeypatch.setattr("gentools.data.npy.MOST_IN_MEMORY", 10)
    large = load_data(tmp_path)
    assert isinstance(large, caching.OnDisk) and large.fingerprint() == small.fingerprint()
    assert torch.equal(large[torch.tensor([2, 0])][0], small[torch.tensor([2, 0])][0])


def test_pictures_decoded_early_and_late_keep_their_order(make, monkeypatch):
    monkeypatch.setattr(collection, "EARLY_PIXELS", 2000)
    contents = {f"{level:03}.png": level for level in range(150)}
    assert found(load_data(make(contents), size=4)) == [*range(150)]
    contents["003.png"] = encoded(3, size=(200, 200))
    assert found(load_data(make(contents), size=4)) == [*range(150)]
