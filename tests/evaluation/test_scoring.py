import json
from dataclasses import replace

import pytest
import torch

from gentools.data import Dataset, load_data, resize_and_crop, to_uint8
from gentools.evaluation import classifiers, read_digits, score


@pytest.fixture(scope="module")
def real(digits):
    return Dataset(digits.items[3500:], digits.labels[3500:], "my own file")


@pytest.fixture(scope="module")
def clothes():
    return load_data("fashion-5k", size=14)


def test_the_classifier_reads_real_digits(digits):
    images, labels = digits[:1000]
    assert (read_digits(images) == labels).float().mean() > 0.99


@pytest.mark.slow
def test_unseen_real_digits_score_as_the_floor_says(digits, real):
    found = score(digits[:300], real)
    assert found.features == "digit-classifier" and 0.5 < found.frechet / found.floor < 2
    for name in ("inception_score", "precision", "recall", "nearest", "accuracy"):
        assert getattr(found, name) == pytest.approx(getattr(found.real, name), rel=0.15)


@pytest.mark.slow
def test_each_kind_of_fault_shows_in_its_own_measure(digits, real):
    images, labels = digits[:300]
    mirrored = score(images.flip(3), real)
    assert (
        mirrored.frechet > 5 * mirrored.floor and mirrored.precision < 0.9 * mirrored.real.precision
    )
    threes = score(digits.items[digits.labels == 3][:300], real)
    assert threes.recall < 0.2 < 0.8 < threes.precision and threes.inception_score < 1.1
    assert score((images, labels.roll(1)), real).accuracy < 0.02
    copies = score(real.items[:300], real)
    assert copies.frechet < 2 * copies.floor and copies.nearest == 0 < copies.real.nearest


@pytest.mark.slow
def test_every_form_of_the_same_samples_scores_alike(digits, real):
    floats = digits[:100][0] + 0.02 * torch.randn(100, 1, 28, 28)
    forms = to_uint8(floats), floats.repeat(1, 3, 1, 1), iter(floats.split(33))
    expected = score(floats, real)
    for form in (*forms, Dataset(to_uint8(floats))):
        found = score(form, real)
        assert (found.frechet, found.kid) == pytest.approx((expected.frechet, expected.kid), 1e-3)
        assert (found.n, found.nearest, found.recall) == (100, expected.nearest, expected.recall)


def test_a_score_names_its_features_count_and_floor_and_only_inceptions_is_fid(digits, real):
    found = score(digits[:100], real)
    text = str(found)
    assert all(part in text for part in ("100 samples", "digit-classifier", f"{found.floor:.2f}"))
    assert not any(name in text for name in ("FID", "KID", "Inception"))
    assert "FID" in str(replace(found, features="inception"))
    stored = json.loads(found.to_json())
    wanted = {"frechet": found.frechet, "floor": found.floor, "n": 100, "format": 2}
    assert stored.items() >= wanted.items()


@pytest.mark.parametrize("labelled", [True, pytest.param(False, marks=pytest.mark.extended)])
@pytest.mark.slow
def test_a_classifier_of_the_users_own_data_sees_blur(clothes, monkeypatch, labelled):
    monkeypatch.setattr(classifiers, "STEPS", 150)
    real = Dataset(clothes.items[:2000], 2 * clothes.labels[:2000] if labelled else None)
    images, labels = clothes[4700:]
    good = score((images, 2 * labels), real)
    assert good.features == ("classifier" if labelled else "rotation-classifier")
    assert good.accuracy > 0.7 if labelled else good.accuracy is None
    blurred = score(resize_and_crop(resize_and_crop(images, 4), 14), real)
    assert good.frechet < 2.5 * good.floor and blurred.frechet > 4 * good.frechet


@pytest.mark.extended
def test_what_is_cached_serves_only_the_same_features_size_and_data(
    digits, cache, quick_classifier, monkeypatch
):
    real = Dataset(digits.items[:200], digits.labels[:200])
    edited = real.items.clone()
    edited[0] = 255
    cases = [
        (real, {}),
        (real, {"features": "classifier"}),
        (real, {"reference": 150}),
        (Dataset(edited, real.labels), {}),
        (Dataset(real.items.view(200, 1, 14, 56), real.labels), {}),
    ]

    def scores():
        samples = digits.items[1000:1100]
        return [score(samples.view(100, *data.shape), data, **how).frechet for data, how in cases]

    cold = scores()
    assert len(set(cold)) == len(cases)
    with monkeypatch.context() as patch:
        patch.delattr(classifiers, "_train")
        assert scores() == cold
    for path in cache.rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:100])
    assert scores() == cold


def test_real_features_are_cached_for_the_same_pictures_only(digits, cache):
    def cached_files(real, **options):
        score(digits[100:104], real, features="digit-classifier", **options)
        return len(list(cache.rglob("*.safetensors")))

    real, other = Dataset(digits.items[:12]), Dataset(digits.items[1:13])
    assert [cached_files(real), cached_files(real), cached_files(other)] == [1, 1, 2]
    assert cached_files(real, reference=10) == 3


def test_wrong_inputs_are_refused(digits, real, tiny):
    with pytest.raises(ValueError, match="one size"):
        score(tiny, real)
    with pytest.raises(ValueError, match="100 labels"):
        score((digits.items[:100], digits.labels[:99]), real)
    for too_few in (digits.items[:1], iter([])):
        with pytest.raises(ValueError, match="at least 4"):
            score(too_few, real)


@pytest.mark.slow
def test_copies_at_the_end_of_a_long_set_are_found(digits, real):
    assert score(torch.cat([digits.items[:1000], real.items]), real).nearest == 0
