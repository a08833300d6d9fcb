import os

import numpy as np
import pytest
import torch

from gentools.data import Batches, load_data, npy, save_npy


@pytest.mark.parametrize(
    ("items", "kind", "shape"),
    [
        (torch.arange(120, dtype=torch.uint8).view(2, 3, 4, 5), "pictures", (3, 4, 5)),
        (torch.full((2, 7), 9.0), "points", (7,)),
        (torch.full((2, 4, 2, 2), 9.0).half(), "latents", (4, 2, 2)),
        (torch.full((2, 3, 4, 2, 2), 9.0), "latents", (4, 2, 2)),
    ],
)
def test_arrays_come_back_as_they_were_saved(tmp_path, items, kind, shape):
    save_npy(tmp_path / "a.npy", items, torch.tensor([4, 1]))
    data = load_data(tmp_path / "a.npy")
    assert (data.kind, data.shape, data.labels.tolist()) == (kind, shape, [4, 1])
    assert torch.equal(data.items, items) and np.array_equal(np.load(tmp_path / "a.npy"), items)
    assert data[0][0].shape == shape and data[:][0].dtype == torch.float32

    save_npy(tmp_path / "a.npy", items)
    assert load_data(tmp_path / "a.npy").labels is None


@pytest.mark.posix
def test_the_file_is_mapped_and_not_copied(tmp_path):
    save_npy(tmp_path / "a.npy", torch.zeros(3, 2))
    data = load_data(tmp_path / "a.npy")
    np.load(tmp_path / "a.npy", mmap_mode="r+")[1] = 5
    assert data[1][0].tolist() == [5, 5]


@pytest.mark.parametrize("labels", [None, torch.tensor([1, 0, 1])])
def test_a_file_can_be_saved_over_while_a_set_that_was_read_from_it_lives(tmp_path, labels):
    save_npy(tmp_path / "a.npy", torch.zeros(3, 2), torch.tensor([7, 8, 9]))
    old = load_data(tmp_path / "a.npy")
    save_npy(tmp_path / "a.npy", old.items + 1, labels)
    new = load_data(tmp_path / "a.npy")
    assert (old.items.sum(), old.classes) == (0, (7, 8, 9))
    assert (new.items.sum(), new.classes) == (6, () if labels is None else (0, 1))


@pytest.mark.skipif(os.name != "nt", reason="only Windows keeps a mapped file")
def test_one_too_large_to_copy_is_left_whole_and_the_cause_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(npy, "MOST_COPIED", 0)
    save_npy(tmp_path / "a.npy", torch.zeros(3, 2))
    old = load_data(tmp_path / "a.npy")
    with pytest.raises(PermissionError, match=r"still open.*a\.npy"):
        save_npy(tmp_path / "a.npy", old.items + 1)
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"] and old.items.sum() == 0


def test_each_epoch_picks_one_version_of_each_item_by_the_seed(tmp_path):
    numbers = 10 * torch.arange(40.0)[:, None] + torch.arange(3.0)
    save_npy(tmp_path / "a.npy", numbers.view(40, 3, 1, 1, 1))

    def epochs(seed):
        batches = Batches(load_data(tmp_path / "a.npy"), 7, shuffle=False, seed=seed)
        return [torch.cat([x for x, _ in batches]).flatten().tolist() for _ in range(2)]

    first, second = epochs(0)
    assert [x // 10 for x in first] == [*range(40)] and {x % 10 for x in first} == {0, 1, 2}
    assert first != second and epochs(0) == [first, second] != epochs(1)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((2, 100, 3), np.float32), "save signals as"),
        (np.zeros(2, int), "save pictures as"),
        (np.zeros((2, 8, 8), complex), "save pictures as"),
        (np.full((2, 4, 2, 2), np.nan), "NaN"),
        (np.array([{}]), "pickled"),
    ],
)
def test_wrong_arrays_are_refused_by_cause(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=message):
        load_data(tmp_path / "a.npy")


@pytest.mark.parametrize("shape", [(2, 4, 1, 8, 8), (2, 4, 8, 8, 3), (2, 3, 4, 8, 8)])
@pytest.mark.parametrize("convert", [np.uint8, lambda x: x / 255, lambda x: x / 127.5 - 1])
def test_clips_are_refused_and_not_taken_for_latents(tmp_path, shape, convert):
    np.save(tmp_path / "a.npy", convert(np.random.default_rng(0).integers(0, 256, shape)))
    with pytest.raises(ValueError, match="clips or volumes"):
        load_data(tmp_path / "a.npy")


def test_one_colour_picture_is_one_item(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((20, 30, 3), np.uint8))
    with pytest.warns(UserWarning, match="one picture"):
        assert load_data(tmp_path / "a.npy").items.shape == (1, 3, 20, 30)


def test_names_that_belonged_to_a_replaced_array_are_not_applied(tmp_path):
    save_npy(tmp_path / "a.npy", torch.zeros(2, 2), torch.arange(2), class_names=("a", "b"))
    np.save(tmp_path / "a.npy", np.zeros((2, 3)))
    with pytest.raises(ValueError, match="replaced by another"):
        load_data(tmp_path / "a.npy")
