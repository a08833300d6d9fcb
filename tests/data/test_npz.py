import os
import pickle

import numpy as np
import pytest
import torch

from gentools.data import load_data, save_npz, tables

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 5, 6, 1), dtype=np.uint8)
LABELS = np.array([3, 7, 7, 3])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my data.NPZ"


def write(path, *arrays, save=np.savez, **named):
    with path.open("wb") as file:
        save(file, *arrays, **named)
    return path


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (IMAGES, LABELS),
        (IMAGES[..., 0], LABELS.astype(np.uint8)),
        (IMAGES.transpose(0, 3, 1, 2), LABELS),
        (np.asfortranarray(IMAGES), LABELS.astype(np.uint16)),
        (IMAGES, LABELS.astype(">i4")),
        (IMAGES, LABELS[:, None]),
        (IMAGES, LABELS.astype(np.float32)),
        (IMAGES, LABELS.astype(str)),
        (IMAGES, LABELS.astype(bytes)),
        (IMAGES / 255, np.eye(8)[LABELS]),
        (IMAGES.astype(np.int64), np.eye(9, dtype=bool)[LABELS]),
    ],
)
def test_the_ways_that_people_save_give_the_same_data(path, tmp_path, images, labels, save):
    data = load_data(write(path, images, labels, save=save))
    assert np.array_equal(data.items.permute(0, 2, 3, 1), IMAGES)
    assert data[:][1].tolist() == [3, 7, 7, 3] and data.classes == (3, 7)
    clean = load_data(write(tmp_path / "clean.npz", IMAGES, LABELS))
    assert data.fingerprint() == clean.fingerprint()


def test_saved_pictures_have_the_layout_that_fid_tools_read(path):
    images = torch.full((2, 3, 4, 5), -1.0)
    images[1, 2, 3, 4] = 1.5
    save_npz(path, images, torch.tensor([1, 0]))
    with np.load(path) as saved:
        assert (saved["arr_0"].shape, saved["arr_0"].dtype) == ((2, 4, 5, 3), np.uint8)
        assert saved["arr_0"][1, 3, 4, 2] == saved["arr_0"].sum() == 255
        assert saved["arr_1"].tolist() == [1, 0]


def test_points_come_back_unclipped(path):
    points = 5 * torch.randn(7, 2)
    save_npz(path, points)
    assert torch.equal(load_data(path)[:][0], points)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((IMAGES, LABELS[:3]), "4 items need 4 labels"),
        ((IMAGES, np.ones((4, 2))), "one-hot"),
        ((IMAGES, np.int64(3)), "4 items need 4 labels"),
        ((IMAGES, -LABELS), "whole numbers"),
        ((IMAGES, LABELS + 0.5), "whole numbers"),
        ((IMAGES, LABELS * np.nan), "whole numbers"),
        ((IMAGES, LABELS * 10**9), "99,999"),
        ((IMAGES[:0],), "empty"),
        ((np.full((3, 2), np.nan),), "NaN"),
        ((), "nothing"),
    ],
)
def test_wrong_arrays_are_refused_by_cause(path, arrays, message):
    with pytest.raises(ValueError, match=message):
        load_data(write(path, *arrays))


@pytest.mark.parametrize(
    "names",
    [("x_train", "y_train"), ("train_images", "train_labels"), ("X", "Y"), ("faces", "target")],
)
def test_arrays_are_known_by_their_names_and_the_choice_is_said(path, names):
    write(path, **dict(zip(names, (IMAGES, LABELS), strict=True)), weights=np.ones(4))
    with pytest.warns(UserWarning, match=f"{names[0]} as x, {names[1]} as label, and not weights"):
        data = load_data(path)
    assert np.array_equal(data.items[:, 0], IMAGES[..., 0]) and data.labels.tolist() == [3, 7, 7, 3]


def test_splits_share_one_scale(path):
    write(path, x_train=100.0 * IMAGES[:3] / 255, x_test=1000.0 * np.ones((1, 9, 9, 1)))
    train, test = (load_data(path, split=split, levels=(0, 1000)) for split in ("train", "test"))
    assert (len(train), train.items.max(), test.items.min()) == (3, pytest.approx(25, abs=1), 255)
    write(path, x_train=np.full((1, 9, 9), -500), x_val=np.full((1, 9, 9), 700))
    assert [load_data(path, split=split).items.max() for split in ("train", "test")] == [0, 255]
    with pytest.raises(ValueError, match="choose from train, val"):
        load_data(path, split="unlabeled")


def test_a_doubt_names_the_flag_that_settles_it(path):
    write(path, sharp=IMAGES, blurred=IMAGES // 2, kind=np.array([*"abba"]))
    with pytest.raises(ValueError, match="--columns x=sharp"):
        load_data(path)
    data = load_data(path, columns={"x": "blurred", "label": "kind"})
    assert data.items.max() < 128 and data.class_names == ("a", "b")
    with pytest.raises(ValueError, match="no column 'blur', only sharp, blurred, kind"):
        load_data(path, columns={"x": "blur"})


def test_a_pickle_is_refused_and_never_run(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match="pickled"):
        load_data(write(path, np.array([Trap()], dtype=object)))
    path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match=r"no \.npz file"):
        load_data(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.extended
def test_damage_anywhere_is_named_or_harmless(path, save):
    whole = write(path, IMAGES, LABELS, save=save).read_bytes()
    expected = load_data(path).fingerprint()
    for i in range(len(whole)):
        for damaged in (whole[:i], whole[:i] + bytes([whole[i] ^ 0x41]) + whole[i + 1 :]):
            path.write_bytes(damaged)
            try:
                assert load_data(path).fingerprint() == expected, i
            except ValueError as error:
                assert path.name in str(error)


def test_a_file_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(tables, "MOST_IN_MEMORY", 100)
    with pytest.raises(ValueError, match="limit"):
        load_data(write(path, IMAGES))


def test_an_array_of_splits_selects_rows_and_lists_of_indices_are_refused(path):
    write(path, x=IMAGES, y=LABELS, split=np.array(["train", "test", "train", "train"]))
    assert load_data(path).labels.tolist() == [3, 7, 3]
    assert np.array_equal(load_data(path, split="test").items[0, 0], IMAGES[1, ..., 0])
    write(path, x=IMAGES, train_idx=np.arange(3), test_idx=np.array([3]))
    with pytest.raises(ValueError, match="--columns split="):
        load_data(path)
    assert len(load_data(path, columns={"split": ""})) == 4
