import pytest
import torch

from gentools.data import Dataset, load_data
from gentools.training import Training
from gentools.training.settings import for_new_run
from gentools.training.settings_file import read_settings


@pytest.fixture
def from_file(tmp_path, tiny):
    def load(text, encoding="utf-8"):
        (tmp_path / "settings.yaml").write_bytes(text.encode(encoding))
        return Training(tiny, **read_settings(tmp_path / "settings.yaml")).settings

    return load


@pytest.mark.parametrize(
    ("channels", "device", "model"),
    [(1, "cpu", "unet-small"), (3, "cpu", "unet-small"), (3, "cuda", "unet-large")],
)
def test_the_network_follows_from_the_shape_and_the_device(channels, device, model):
    data = Dataset(torch.zeros(1, channels, 32, 32, dtype=torch.uint8))
    assert for_new_run({}, data, torch.device(device)).model == model


def test_sets_of_one_shape_get_the_same_settings(digits):
    assert Training(digits).settings == Training(load_data("fashion-5k")).settings
    assert Training(digits).settings.seconds == 60 and not Training(digits).settings.flip


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(from_file, encoding):
    text = "# café\r\nlr: 1e-3\r\nseed: 010\r\nflip: Yes\r\nmin_snr: null\r\nsteps: '5'\r\n"
    found = from_file(text, encoding)
    assert (found.lr, found.seed, found.flip, found.min_snr, found.steps) == (
        1e-3,
        10,
        True,
        None,
        5,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flip: ture", "flip = 'ture'"),
        ("batchsize: 3", "did you mean 'batch_size'"),
        ("out: elsewhere", "unknown setting 'out'"),
        ("steps: true", "steps = 'true'"),
        ("steps: -1", "greater than 0"),
        ("lr: 0,001", "lr = '0,001'"),
        ("lr: nan", "finite"),
        ("lr:", "lr = None"),
        ("steps: 1\nseconds: 1", "not both"),
        ("lr: 1\nlr: 2", "line 2: lr is set twice"),
        ("lr: [1, 2]", "single value"),
        ("lr = 1", "name: value"),
        ("lr: 'open", "not valid YAML"),
        ("schedule: cos", "choose from linear"),
        ("schedule: zero-snr\ntarget: noise", "v-prediction"),
        ("batch_size: 2\naccumulate: 3", "parts"),
    ],
)
def test_mistakes_are_refused_by_name(from_file, text, message):
    with pytest.raises(ValueError, match=message):
        from_file(text)


@pytest.mark.parametrize("name", ["flip", "conditional"])
def test_settings_that_the_data_cannot_meet_are_refused(name):
    with pytest.raises(ValueError, match=name):
        Training(load_data("spiral"), **{name: True})
