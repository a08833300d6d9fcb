"""Folders and zips, as people lay them out. Each picture is one grey level, which identifies it."""

import io
import os
import re
import tarfile
import zipfile

import lmdb
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.datasets import ImageFolder

from gentools.data import cache as caching
from gentools.data import collection, containers, decoding, load_data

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


def write_tar(path, contents):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in reversed(contents.items()):
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(encoded(content))
            archive.addfile(member, io.BytesIO(encoded(content)))
    return path


@pytest.fixture(
    params=["folder", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("zip", "tar"))]
)
def make(request, tmp_path):
    if request.param == "tar":
        return lambda contents: write_tar(tmp_path / "my set.tar.gz", contents)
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
    assert load_data(theirs).class_names == ours.class_names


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
            assert found(load_data(source)) == [("cat", 1), ("cat", 2), ("dog", 3)]
    assert found(load_data(source, columns={"label": ""})) == [1, 2, 9, 3]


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
    [(np.zeros(4), "save pictures as"), (np.array([{}]), "pickled"), (b"\x93NUMPY", "damaged")],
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
    monkeypatch.setattr(containers, "LARGEST_FILE", 1000)
    with pytest.raises(ValueError, match="limit"):
        load_data(write_zip(tmp_path / "a.zip", {"a.png": bytes(1001)}))


def test_a_set_too_large_for_the_disk_is_refused_before_decoding(make, monkeypatch):
    monkeypatch.setattr(caching.shutil, "disk_usage", lambda _: type("Usage", (), {"free": 47}))
    with pytest.raises(ValueError, match=r"smaller size|free space"):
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
    monkeypatch.setattr(decoding, "MOST_HELD", 2000)
    contents = {f"{level:03}.png": level for level in range(150)}
    assert found(load_data(make(contents), size=4)) == [*range(150)]
    contents["003.png"] = encoded(3, size=(200, 200))
    assert found(load_data(make(contents), size=4)) == [*range(150)]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Training Set", "Validation Set"),
        ("train2017", "val2017"),
    ],
)
def test_a_split_may_be_part_of_a_folders_name(make, train, test):
    source = make(
        under(f"{train}/", PETS) | {f"{test}/dog/a.png": 7, f"{test}/cat/a.png": 8, "pred/a.png": 9}
    )
    with pytest.warns(UserWarning, match="is in splits"):
        assert found(load_data(source)) == [("cat", 1), ("cat", 2), ("dog", 3)]
        assert found(load_data(source, split="test")) == [("cat", 8), ("dog", 7)]


def test_a_bullet_train_and_a_test_tube_are_classes(make):
    source = make({"bullet_train/a.png": 1, "test_tube/a.png": 2, "contest/a.png": 3})
    assert load_data(source).class_names == ("bullet_train", "contest", "test_tube")


def test_cyclegans_two_domains_are_the_classes_of_each_split(make):
    source = make(
        {f"{name}/a.png": i for i, name in enumerate(["trainA", "trainB", "testA", "testB"])}
    )
    assert found(load_data(source, split="test")) == [("testA", 2), ("testB", 3)]


def test_each_file_of_doodles_is_a_class_even_the_trains(make):
    rows = {"train": 5, "x": 6, "y": 7}
    data = load_data(make({f"{k}.npy": np.full((2, 784), v, np.uint8) for k, v in rows.items()}))
    assert data.shape == (1, 28, 28) and found(data)[::2] == [*rows.items()]


@pytest.mark.parametrize("names", [("x_train", "y_train"), ("images", "labels"), ("a", "a.labels")])
def test_labels_may_lie_in_an_array_beside_the_pictures(make, names):
    contents = np.zeros((3, 4, 5), np.uint8), np.array(["b", "a", "b"])
    data = load_data(make({f"{name}.npy": x for name, x in zip(names, contents, strict=True)}))
    assert found(data) == [("b", 0), ("a", 0), ("b", 0)]


def test_previews_beside_an_array_are_named_and_not_read(make):
    stack = np.full((4, 4, 4), 5, np.uint8)
    with pytest.warns(UserWarning, match="not its 2 picture files"):
        source = make({"preview.png": 1, "cover.png": 2, "all.npy": stack})
        assert found(load_data(source)) == [5] * 4


def test_a_packed_copy_beside_the_pictures_is_named_and_not_read(make):
    stack = np.full((4, 4, 4), 5, np.uint8)
    photos = {f"{name}.png": i for i, name in enumerate("abcd")}
    with pytest.warns(UserWarning, match="not used: .*all\\.npy"):
        assert found(load_data(make(photos | {"all.npy": stack}))) == [0, 1, 2, 3]


def test_tables_of_other_things_do_not_hide_pictures(make):
    others = {"features.npy": np.random.default_rng(0).normal(size=(50, 512)), "b.npz": b"cut"}
    others |= {
        "boxes.csv": b"id,left\n1,2\n",
        "notes.jsonl": b'{"epoch": 1}',
        "logits.npy": np.ones((50, 10, 4)),
    }
    others |= {"a.npz": {"latents": np.ones((4, 8, 8))}}
    assert found(load_data(make({"a.png": 1} | others))) == [1]


def test_with_no_pictures_it_says_what_would_be_read(make):
    with pytest.raises(ValueError, match=r"(?s)no pictures.*PNG.*\.parquet"):
        load_data(make({"notes.txt": b"soon"}))


METADATA = {
    "metadata.csv": 'file_name,label,text\nb/2.png,dog,"a dog, asleep"\n1.png,cat,caf\u00e9\n',
    "Metadata.CSV": "\ufeffMy pets\r\n\r\nCaption;Image;Class;Age\r\ncaf\u00e9;./1.png;cat\r\n"
    ";;;\r\na dog,  asleep;b\\2.png; dog;3\r\n",
    "metadata.jsonl": '{"file_name": "1.png", "label": "cat", "text": ["caf\\u00e9"]}\n\n'
    '{"file_name": "b/2.png", "text": "a dog,\\nasleep", "label": "dog", "boxes": {"a": 1}}',
}


@pytest.mark.parametrize("name", METADATA)
def test_a_metadata_file_gives_labels_and_captions(make, name):
    contents = {"1.png": 1, "b/2.png": 2, "stray.png": 3, name: METADATA[name].encode()}
    source = make(under("train/", contents) | {"test/1.png": 9})
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"left out 1 .*stray\.png"):
            data = load_data(source)
        assert found(data) == [("cat", 1), ("dog", 2)]
        assert data.captions == ["caf\u00e9", "a dog, asleep"]
    assert found(load_data(source, split="test")) == [9]
    assert found(load_data(source, columns={"label": ""})) == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file_name,label\n1.png,a\n2.png,\n", "line 3 lacks a label"),
        (b"file_name,label\n1.png,a,b\n", "line 2: there is a cell under no heading"),
        (b"file_name,fine_label,coarse_label\n1.png,a,b\n", "--columns label=fine_label"),
        ("file_name,label\n1.png,a\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_faulty_metadata_is_refused_by_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        load_data(write_folder(tmp_path, {"1.png": 1, "2.png": 2, "metadata.csv": content}))


@pytest.mark.parametrize(
    ("content", "said", "read"),
    [
        (
            b"file_name\nall/1.png\ngone.png\nall/2.png\n",
            "1 rows .*3 names 'gone.png'",
            [1, 2],
        ),
        (b"filename,class_name\n2.png,a\n1.png,b\n", "class_name as label", [("b", 1), ("a", 2)]),
        (b"isic_id,y_min,target\n1,2,a\n2,1,b\n", "and not y_min", [("a", 1), ("b", 2)]),
        (b"file_name,text\n1.png,2.png\n2.png,two\n", "text as text", [1, 2]),
        (b"file_name,label\n../all/1.png,a\n", r"left out 1 .*2\.png", [("a", 1)]),
    ],
)
def test_pictures_are_found_by_path_name_or_id_and_the_rest_is_said(tmp_path, content, said, read):
    with pytest.warns(UserWarning) as notes:
        data = load_data(
            write_folder(tmp_path, {"all/1.png": 1, "all/2.png": 2, "metadata.csv": content})
        )
    assert found(data) == read and any(re.search(said, str(note.message)) for note in notes)


def test_a_caption_may_lie_beside_its_picture(make):
    texts = {"cat/1.txt": "\ufeffa cat\r\n".encode(), "dog/1.bmp.txt": "\u00e9".encode() * 600}
    with pytest.warns(UserWarning, match="1 of 3 pictures have no caption"):
        data = load_data(make(PETS | texts))
    assert data.captions == ["a cat", "", "\u00e9" * 512] and data.class_names == ("cat", "dog")
    assert data.batch(slice(1))["text"][0, :6].tolist() == [*b"a cat", 0]


def test_paired_pictures_are_conditions_of_the_same_size(make):
    rows = b"file_name,Edge Map_file_name,mask\nb.png,edges/b.png,m.png\na.png,edges/a.png,m.png\n"
    pictures = {
        "a.png": 10,
        "b.png": 20,
        "edges/a.png": encoded(30, (9, 7), "RGB"),
        "edges/b.png": 40,
    }
    data = load_data(make(pictures | {"m.png": 1, "metadata.csv": rows}), size=(2, 3))
    assert found(data) == [10, 20] and data.conditions["edge_map"].shape == (2, 3, 2, 3)
    assert data.conditions["edge_map"][:, 0, 0, 0].tolist() == [30, 40]
    assert data.conditions["mask"].dtype == torch.bool


def test_a_tar_writes_nowhere_and_follows_no_link_out_of_itself(tmp_path, cache, snapshot):
    write_folder(tmp_path, {"secret.png": 99})

    def with_members(*members):
        with tarfile.open(tmp_path / "a.tar", "w") as archive:
            for name, kind, target in [("set/a.png", tarfile.REGTYPE, ""), *members]:
                member, content = tarfile.TarInfo(name), encoded(1) * (kind == tarfile.REGTYPE)
                member.type, member.linkname, member.size = kind, target, len(content)
                archive.addfile(member, io.BytesIO(content))
        return tmp_path / "a.tar"

    source = with_members(
        ("../escaped.png", tarfile.REGTYPE, ""),
        ("set/b.png", tarfile.LNKTYPE, "set/a.png"),
        ("set/c.png", tarfile.SYMTYPE, "../set/a.png"),
        ("set/d.png", tarfile.FIFOTYPE, ""),
    )
    before = snapshot(tmp_path)
    assert found(load_data(source)) == [1, 1, 1] and snapshot(tmp_path) == before
    assert [path.name for path in cache.iterdir()] == ["pictures"]
    with pytest.raises(ValueError, match=r"e\.png .* link to no file of the archive"):
        load_data(with_members(("set/e.png", tarfile.SYMTYPE, str(tmp_path / "secret.png"))))


def test_a_tar_that_is_cut_or_claims_too_much_is_refused(tmp_path):
    path = write_tar(tmp_path / "a.tgz", {"a.png": np.random.default_rng(0).bytes(50_000)})
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(ValueError, match=r"a\.tgz is damaged"):
        load_data(path)
    bomb = tarfile.TarInfo("a.png")
    bomb.size = 5 * 2**30
    path.write_bytes(bomb.tobuf())
    with pytest.raises(ValueError, match="limit"):
        load_data(path)
