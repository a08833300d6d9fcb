import pickle

import pytest
import torch
from PIL import Image

from gentools.data import Dataset, load_data, save_npz, to_float


@pytest.mark.parametrize("name", ["mnist-5k", "fashion-5k"])
def test_bundled_sets_hold_500_different_pictures_of_each_class(name):
    data = load_data(name)
    assert (data.items.dtype, data.shape) == (torch.uint8, (1, 28, 28))
    assert data.labels.tolist() == list(range(10)) * 500
    assert len({item.numpy().tobytes() for item in data.items}) == 5000
    assert (data[:][0].min(), data[:][0].max()) == (-1, 1)


@pytest.mark.parametrize(
    ("name", "classes"), [("blobs", 8), ("circle", 0), ("moons", 2), ("spiral", 0)]
)
def test_toy_sets_are_centred_and_the_same_every_time(name, classes):
    data = load_data(name)
    assert data.shape == (2,) and len(data.classes) == classes
    assert data.items.mean(0).abs().max() < 0.3 and 0.5 < data.items.std() < 1.2
    assert pickle.loads(pickle.dumps(data)).fingerprint() == load_data(name).fingerprint()


def test_size_keeps_the_central_square(tmp_path):
    wide = torch.zeros(2, 3, 8, 32, dtype=torch.uint8)
    wide[..., 8:24] = 200
    save_npz(tmp_path / "wide.npz", wide)
    data = load_data(tmp_path / "wide.npz", size=4)
    assert data.shape == (3, 4, 4) and (data.items == 200).all()


@pytest.mark.parametrize(
    ("source", "size", "message"),
    [
        ("mnsit", None, "cifar10, stl10, mnist-5k"),
        ("", None, "unknown data"),
        (3, None, "a length and an index"),
        ("moons", 8, "no size"),
        ("mnist-5k", 0, "from 1 to"),
        ("mnist-5k", 5000, "to 4,096"),
    ],
)
def test_bad_requests_are_refused(source, size, message):
    with pytest.raises(ValueError, match=message):
        load_data(source, size=size)


def test_the_fingerprint_notices_one_pixel_or_one_label(tiny):
    items, labels = tiny.items.clone(), tiny.labels.clone()
    items[9, 0, 7, 7] += 1
    labels[0] += 1
    sets = [tiny, Dataset(items, tiny.labels), Dataset(tiny.items, labels), Dataset(tiny.items)]
    assert len({data.fingerprint() for data in sets}) == 4


def test_a_pytorch_data_set_of_pictures_in_any_form(tiny):
    forms = [tiny.items, to_float(tiny.items), tiny.items.permute(0, 2, 3, 1).numpy()]
    forms.append([Image.fromarray(item[0].numpy()) for item in tiny.items])
    for items in forms:
        data = load_data(list(zip(items, tiny.labels, strict=True)))
        assert data.fingerprint() == tiny.fingerprint()
    assert load_data(list(forms[-1]), size=4, channels=3).shape == (3, 4, 4)
    with pytest.warns(UserWarning, match="0 is black and 1 is white"):
        assert torch.equal(load_data(list(tiny.items / 255)).items, tiny.items)


def test_it_contains_a_set_that_had_fewer_labels_or_conditions(tiny):
    text, mask = {"text": torch.ones(10, 2, dtype=torch.uint8)}, {"mask": tiny.items > 9}
    data = Dataset(tiny.items, tiny.labels, conditions=text | mask)
    for labels in (tiny.labels, None):
        for conditions in (text | mask, mask, {}):
            assert data.contains(Dataset(tiny.items, labels, conditions=conditions).fingerprint())
    assert not data.contains(Dataset(tiny.items, tiny.labels.flip(0)).fingerprint())
    assert not tiny.contains(data.fingerprint())
