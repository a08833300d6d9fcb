"""A set that is packed into an `.npz` or an `.npy` comes back whole."""

import json

import numpy as np
import pytest
import torch

from gentools.data import Dataset, load_data, save_npy, save_npz
from gentools.data.captions import to_rows

FORMS = {"a.npz": save_npz, "a.npy": save_npy}
pytestmark = pytest.mark.parametrize("name", FORMS)


def pictures(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8)


@pytest.fixture
def rich():
    conditions = {
        "text": to_rows(["caf\u00e9", "", "two words"]),
        "edges": pictures(3, 3, 8, 8),
        "mask": pictures(3, 1, 8, 8) > 99,
        "angle": torch.rand(3, 2),
    }
    return Dataset(pictures(3, 1, 8, 8), torch.tensor([2, 0, 2]), "", ("7", "3", "10"), conditions)


def pack(path, data):
    options = {"class_names": data.class_names, "conditions": data.conditions}
    FORMS[path.name](path, data.items, data.labels, **options)
    return path


@pytest.mark.filterwarnings("ignore:1 of 3 pictures have no caption")
def test_class_names_captions_and_conditions_come_back(tmp_path, rich, name):
    data = load_data(pack(tmp_path / name, rich))
    assert (data.fingerprint(), data.class_names) == (rich.fingerprint(), rich.class_names)

    small = load_data(tmp_path / name, size=4)
    assert {key: (rows.dtype, rows.shape[-1]) for key, rows in small.conditions.items()} == {
        "edges": (torch.uint8, 4),
        "mask": (torch.bool, 4),
        "angle": (torch.float32, 2),
        "text": (torch.uint8, 9),
    }


def test_other_tools_find_the_items_and_the_labels_where_they_were(tmp_path, rich, name):
    stored = np.load(pack(tmp_path / name, rich))
    if name == "a.npz":
        items, labels = stored["arr_0"].transpose(0, 3, 1, 2), stored["arr_1"]
    else:
        items, labels = stored, np.load(tmp_path / "a.labels.npy")
    assert np.array_equal(items, rich.items) and np.array_equal(labels, rich.labels)


def test_a_plain_set_has_nothing_added_and_leaves_nothing_of_an_earlier_one(tmp_path, rich, name):
    pack(tmp_path / name, rich)
    data = load_data(pack(tmp_path / name, Dataset(rich.items)))
    assert (data.labels, data.class_names, data.conditions) == (None, (), {})
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert name == "a.npy" or list(np.load(tmp_path / name)) == ["arr_0"]


@pytest.mark.parametrize(
    "items",
    [
        torch.rand(5, 8, 16),
        torch.arange(128.0).view(2, 64),
        torch.rand(5, 9, 2),
        pictures(2, 6, 6, 4),
    ],
    ids=["square signals", "whole points", "short signals", "six channels"],
)
def test_an_array_that_looks_like_something_else_keeps_its_kind(tmp_path, items, name):
    assert torch.equal(load_data(pack(tmp_path / name, Dataset(items))).items, items)


def test_in_a_folder_it_keeps_its_class_names(tmp_path, rich, name):
    pack(tmp_path / name, Dataset(rich.items, rich.labels, "", rich.class_names))
    data = load_data(tmp_path)
    assert (data.class_names, data.labels.tolist()) == (rich.class_names, [2, 0, 2])
    pack(tmp_path / name, rich)
    with pytest.raises(ValueError, match="packed set"):
        load_data(tmp_path)


def test_a_later_format_is_refused(tmp_path, rich, name):
    path = pack(tmp_path / name, rich)
    if name == "a.npz":
        np.savez(path, **{**np.load(path), "gentools_format": 3})
    else:
        (tmp_path / "a.gentools.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(ValueError, match=r"format 3.*Upgrade gentools"):
        load_data(path)
