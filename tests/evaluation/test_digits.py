import pytest
import torch

from gentools.data import Dataset, load_data, to_uint8
from gentools.evaluation import read_digits, score_digits


@pytest.fixture(scope="module")
def real(digits):
    return Dataset(digits.items[3000:])


def test_the_classifier_reads_real_digits(digits):
    images, labels = digits[:1000]
    assert (read_digits(images) == labels).float().mean() > 0.99


def test_real_digits_score_near_the_floor_and_worse_pictures_do_not(digits, real):
    images, labels = digits[:300]
    good = score_digits(images, labels, real)
    assert 0.5 < good.frechet / good.floor < 2
    assert score_digits(images, labels.roll(1), real).accuracy < 0.02

    only_threes = digits.items[digits.labels == 3][:300]
    for bad in (images.flip(3), only_threes, load_data("fashion-5k").items[:300]):
        assert score_digits(bad, None, real).frechet > 5 * good.floor


def test_floats_bytes_and_grey_in_three_channels_score_alike(digits, real):
    floats = digits[:100][0] + 0.02 * torch.randn(100, 1, 28, 28)
    forms = (floats, to_uint8(floats), floats.repeat(1, 3, 1, 1))
    scores = [score_digits(form, None, real).frechet for form in forms]
    assert scores == pytest.approx([scores[0]] * 3, rel=1e-4)


def test_a_score_names_its_features_count_and_floor_and_is_not_called_fid(digits, real):
    score = score_digits(*digits[:100], real)
    text = str(score)
    assert "100 samples, digit-classifier features" in text and f"{score.floor:.2f}" in text
    assert "FID" not in text


def test_wrong_inputs_are_refused(digits, real, tiny):
    with pytest.raises(ValueError, match="28, 28"):
        read_digits(tiny.items)
    with pytest.raises(ValueError, match="needs 3,000 real"):
        score_digits(*digits[:1500], real)
    with pytest.raises(ValueError, match="100 labels"):
        score_digits(digits.items[:100], digits.labels[:99], real)
