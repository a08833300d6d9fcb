"""Named conditions, from the data to the samples."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from gentools.data import Dataset, load_data, split_data
from gentools.data.transforms import flip_together
from gentools.diffusion.conditions import drop_at_random, dropped
from gentools.training import Training, load_model
from gentools.viz import Monitor


class Recording(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.calls = nn.Parameter(torch.ones(())), []

    def forward(self, x, time, label, tokens):
        self.calls.append((None if label is None else label.tolist(), tokens[:, 0].tolist()))
        return self.scale * x


@pytest.fixture
def masked(tiny):
    return replace(tiny, conditions={"mask": tiny.items > 99})


@pytest.fixture
def recorded(tiny):
    data = replace(tiny, conditions={"tokens": torch.arange(1, 31).view(10, 3)})
    model = Training(data, model=Recording(), steps=1, device="cpu").model
    model.denoiser.network.calls.clear()
    return model, model.denoiser.network.calls


@pytest.mark.slow
def test_points_are_drawn_round_a_centre_that_training_never_saw():
    centres = torch.rand(2000, 2) * 4 - 2
    data = Dataset(centres + 0.05 * torch.randn(2000, 2), conditions={"centre": centres})
    list(training := Training(data, steps=300, batch_size=128, device="cpu"))
    points, _ = training.model.sample(100, conditions={"centre": [1.0, -0.5]})
    assert (points - torch.tensor([1.0, -0.5])).norm(dim=1).median() < 0.15
    anywhere, _ = training.model.sample(100, conditions={"centre": None})
    assert anywhere.std(0).min() > 0.8


def test_rows_cycle_across_batches_and_guidance_compares_with_them_dropped(recorded):
    model, calls = recorded
    tokens = torch.tensor([[7, 0, 0], [8, 0, 0]])
    model.sample(4, 5, conditions={"tokens": tokens}, steps=1, batch_size=3)
    assert calls == [([5] * 3, [7, 8, 7]), (None, [0] * 3), ([5], [8]), (None, [0])]


@pytest.mark.parametrize(
    ("against", "compared"), [(2, ([2], [7])), ({"tokens": [9, 9, 9]}, ([5], [9]))]
)
def test_guidance_against_replaces_only_what_it_names(recorded, against, compared):
    model, calls = recorded
    model.sample(1, 5, conditions={"tokens": [7, 0, 0]}, against=against, steps=1)
    assert calls == [([5], [7]), compared]


def test_guidance_against_the_same_class_is_no_guidance(pretrained):
    plain, against = (
        pretrained.sample(2, 3, steps=2, **o)[0] for o in ({"guidance": 1}, {"against": 3})
    )
    assert_close(against, plain)


def test_a_run_with_a_mask_previews_resumes_and_loads(masked, tmp_path):
    training = Training(masked, tmp_path, steps=3, batch_size=4, flip=True, validation=2)
    monitor = Monitor(training)
    for _ in training:
        monitor.look()
    assert (tmp_path / "samples/step-00000003.png").is_file()
    model, masks = load_model(tmp_path), masked.conditions["mask"]
    first, second = (model.sample(1, conditions={"mask": masks[i]}, steps=2)[0] for i in (0, 1))
    assert_close(training.model.sample(1, conditions={"mask": masks[0]}, steps=2)[0], first)
    assert not torch.equal(first, second)
    with pytest.raises(ValueError, match="other data"):
        Training(replace(masked, conditions={"mask": ~masks}), tmp_path)


@pytest.mark.parametrize(
    ("settings", "conditions", "message"),
    [
        ({}, {"masks": torch.ones(1, 8, 8)}, "unknown condition 'masks'; choose from mask"),
        ({}, {"mask": torch.ones(2, 1, 4, 4)}, r"needs rows of shape \(1, 8, 8\)"),
        ({}, {"label": 3}, "give the class as label="),
        ({}, {}, "needs the condition 'mask'"),
        ({"label_dropout": 0}, {"mask": None}, "never trained without the condition 'mask'"),
        ({"conditional": False}, {"mask": torch.ones(1, 8, 8)}, "has no condition 'mask'"),
    ],
)
def test_conditions_that_do_not_fit_are_named(masked, settings, conditions, message):
    with pytest.raises(ValueError, match=message):
        Training(masked, **settings).model.sample(2, conditions=conditions)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"eps": torch.ones(10)}, "needs a name"),
        ({"age": torch.ones(9)}, "a row for each of the 10"),
        ({"age": torch.full((10,), torch.nan)}, "NaN"),
        ({"age": torch.arange(10)}, "Give amounts as floats"),
    ],
)
def test_data_with_a_bad_condition_is_refused(tiny, conditions, message):
    with pytest.raises(ValueError, match=message):
        Training(replace(tiny, conditions=conditions))


def test_a_mask_stays_with_its_picture_through_splits_and_flips(masked):
    for part in split_data(masked, 6, 4):
        plain = part.batch(slice(None))
        batch = flip_together(plain, torch.arange(len(part)) % 2 == 0)
        assert torch.equal(batch["mask"], batch["x"] > 99.5 / 127.5 - 1)
        assert torch.equal(batch["label"], plain["label"])
        assert torch.equal(batch["x"][0], plain["x"][0].flip(-1))
        assert torch.equal(batch["x"][1], plain["x"][1])


def test_conditions_are_dropped_together_and_each_alone():
    n = 20_000
    kept = drop_at_random({"label": torch.ones(n).long(), "age": torch.ones(n)}, n, 0.2)
    label, age = kept["label"] == -1, kept["age"] == 0
    shares = [(label & age).float().mean(), (label & ~age).float().mean()]
    assert shares == pytest.approx([0.2 + 0.8 * 0.2**2, 0.8 * 0.2 * 0.8], abs=0.01)


@pytest.mark.parametrize("zero_or_one", [torch.tensor([False, True]), torch.tensor([0.0, 1.0])])
@pytest.mark.slow
def test_zero_and_false_are_values_and_none_is_no_condition(zero_or_one):
    side = zero_or_one.repeat(500)
    points = 0.1 * torch.randn(1000, 2) + (2.0 * side - 1)[:, None]
    list(training := Training(Dataset(points, conditions={"side": side}), steps=150, device="cpu"))

    def share_on_the_right(value):
        drawn, _ = training.model.sample(200, conditions={"side": value})
        return (drawn[:, 0] > 0).float().mean().item()

    shares = [share_on_the_right(value) for value in (*zero_or_one, None)]
    assert shares == pytest.approx([0, 1, 0.5], abs=0.12)


def test_a_dropped_row_loses_its_mask_and_a_given_zero_keeps_it():
    given = {"age": torch.zeros(5000), "age_given": torch.ones(5000, dtype=torch.bool)}
    kept = drop_at_random(given, 5000, 0.2)
    assert kept["age_given"].float().mean().item() == pytest.approx(0.8, abs=0.02)
    assert not dropped(given)["age_given"].any()


def test_a_network_of_your_own_gets_the_mask_or_is_told_that_it_needs_it():
    class WithoutMask(nn.Linear):
        def forward(self, x, time, label, switch):
            return super().forward(x)

    class WithMask(nn.Linear):
        def forward(self, x, time, label, switch, switch_given):
            seen.append((switch.tolist(), switch_given.tolist()))
            return super().forward(x)

    seen = []
    data = Dataset(torch.randn(4, 2), conditions={"switch": torch.arange(4) > 1})
    with pytest.raises(ValueError, match="an argument switch_given"):
        Training(data, model=WithoutMask(2, 2))
    assert not Training(data, model=WithoutMask(2, 2), label_dropout=0).model.guidable

    model = Training(data, model=WithMask(2, 2)).model
    seen.clear()
    model.sample(1, conditions={"switch": False}, guidance=2, steps=1)
    assert seen == [([False], [True]), ([False], [False])]


def test_a_mask_is_resized_with_its_picture(masked):
    assert load_data(masked, size=4).conditions["mask"].shape == (10, 1, 4, 4)
