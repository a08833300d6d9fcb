import pytest

from gentools.data import load_data
from gentools.training import Training


def test_sets_of_one_shape_get_the_same_settings(digits):
    assert Training(digits).settings == Training(load_data("fashion-5k")).settings
    assert Training(digits).settings.seconds == 60 and not Training(digits).settings.flip


@pytest.mark.parametrize("name", ["flip", "conditional"])
def test_settings_that_the_data_cannot_meet_are_refused(name):
    with pytest.raises(ValueError, match=name):
        Training(load_data("spiral"), **{name: True})
