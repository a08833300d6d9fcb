import pytest
import torch
from torch.testing import assert_close

from gentools.data import Dataset
from gentools.evaluation import score
from gentools.training import Training, load_model


@pytest.mark.slow
def test_the_bundled_model_draws_the_digits_asked_for(pretrained, digits):
    images, labels = pretrained.sample(200)
    assert images.abs().max() <= 1 and labels.tolist() == list(range(10)) * 20
    result = score((images, labels), digits)
    assert result.accuracy >= 0.97 and result.frechet < 3 * result.floor


@pytest.mark.parametrize("sampler", ["ddpm", "dpmpp"])
def test_a_sample_does_not_depend_on_the_batch_size_or_the_count(pretrained, sampler):
    whole, _ = pretrained.sample(7, sampler=sampler, steps=5, seed=3)
    for n, batch_size in [(7, 3), (4, 1)]:
        cut, _ = pretrained.sample(n, sampler=sampler, steps=5, seed=3, batch_size=batch_size)
        assert_close(cut, whole[:n], atol=1e-4, rtol=0)


def test_labels_keep_their_values_and_only_those_seen_are_asked_for(tiny):
    model = Training(Dataset(tiny.items[:2], torch.tensor([7, 3]))).model
    assert model.sample(3, steps=1)[1].tolist() == [3, 7, 3]
    assert model.sample(3, 7, steps=1)[1].tolist() == [7, 7, 7]
    assert model.sample(3, [7, 3], steps=1)[1].tolist() == [7, 3, 7]
    with pytest.raises(ValueError, match="knows 3, 7"):
        model.sample(1, 5)


def test_an_unconditional_model_takes_no_label_or_guidance(tiny):
    model = Training(tiny, conditional=False).model
    assert model.sample(2, steps=1)[1] is None
    for options in ({"label": 3}, {"guidance": 2}):
        with pytest.raises(ValueError, match="labels"):
            model.sample(1, **options)


def test_guidance_is_refused_if_no_label_was_ever_dropped(tiny):
    with pytest.raises(ValueError, match="label dropout"):
        Training(tiny, label_dropout=0).model.sample(1, guidance=2)


def test_a_class_can_be_asked_for_by_name_which_wins_over_a_number(tiny):
    data = Dataset(tiny.items[:3], torch.arange(3), class_names=("2", "cat", "dog"))
    model = Training(data).model
    assert [int(model.labels(1, label)) for label in ("dog", "1", "2", 2)] == [2, 1, 0, 2]
    assert model.labels(3, ["dog", 1]).tolist() == [2, 1, 2]
    for label in "cow", ["cat", "cow"]:
        with pytest.raises(ValueError, match="knows 2, cat, dog"):
            model.sample(1, label)


@pytest.mark.slow
def test_latents_train_and_are_not_clipped(tmp_path):
    latents = Dataset(3 + 0.1 * torch.randn(20, 2, 4, 4, 4))
    list(Training(latents, tmp_path, steps=200, batch_size=16))
    assert load_model(tmp_path).sample(8)[0].mean().item() == pytest.approx(3, abs=0.2)
