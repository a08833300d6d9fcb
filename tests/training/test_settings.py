import pytest
import torch

from gentools.data import Dataset, load_data
from gentools.training import Training
from gentools.training.settings import for_new_run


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


@pytest.mark.parametrize("name", ["flip", "conditional"])
def test_settings_that_the_data_cannot_meet_are_refused(name):
    with pytest.raises(ValueError, match=name):
        Training(load_data("spiral"), **{name: True})
