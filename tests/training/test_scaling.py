"""Data in any unit is learned, and comes back in that unit."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gentools.data import Dataset, load_data
from gentools.training import Objective, Training, load_model
from gentools.training.scaling import Scale

MEAN, STD = torch.tensor([1500.0, -0.002]), torch.tensor([40.0, 0.0005])
QUICK = {"steps": 3, "batch_size": 8, "device": "cpu"}


def distant_points(n=500):
    return Dataset(MEAN + STD * torch.randn(n, 2))


@given(st.floats(10, 1e4), st.floats(0.1, 100), st.sampled_from([(), (3,), (2, 5), (2, 3, 3)]))
def test_each_channel_gets_zero_mean_and_unit_variance_and_is_restored(mean, std, shape):
    values = mean + std * torch.randn(200, *shape, dtype=torch.float64)
    scale = Scale.if_needed(values + 100)
    standard = scale.standardise(values + 100)
    assert Scale.if_needed(standard) is None and standard.mean().abs() < 1e-6
    assert_close(scale.restore(standard), values + 100)


def test_a_constant_channel_is_only_shifted():
    assert Scale.if_needed(torch.tensor([[50.0, 1], [50.0, -1]])) == Scale(mean=(50, 0), std=(1, 1))


@pytest.mark.parametrize("name", ["blobs", "circle", "moons", "spiral"])
def test_data_of_an_ordinary_size_is_left_as_it_is(name):
    assert not Training(load_data(name)).model.scales


@pytest.mark.parametrize("objective", ["diffusion", "tarflow"])
@pytest.mark.slow
def test_distant_points_come_back_with_their_own_mean_and_deviation(objective, tmp_path):
    list(Training(distant_points(), tmp_path, objective=objective, steps=120, batch_size=128))
    options = {"sampler": "heun"} if objective == "diffusion" else {}
    points, _ = load_model(tmp_path).sample(1000, **options)
    assert ((points.mean(dim=0) - MEAN) / STD).abs().max() < 0.2
    assert (points.std(dim=0) / STD - 1).abs().max() < 0.2


def test_a_signal_in_other_units_trains_to_the_same_samples_in_those_units():
    signals = torch.randn(16, 2, 12)
    near, far = (
        Training(Dataset(x), precision="fp32", **QUICK) for x in (signals + 5, 50 * signals + 900)
    )
    list(near), list(far)
    converted = (far.model.sample(2, steps=3)[0] - 900) / 50 + 5
    assert_close(converted, near.model.sample(2, steps=3)[0], atol=1e-3, rtol=0)


def test_edits_and_states_are_in_the_datas_units():
    model, start = Training(distant_points(), **QUICK).model, distant_points(3).items
    assert_close(model.sample(3, start=start, strength=0)[0], start)
    for state in model.trajectory(3, steps=2):
        assert ((state.x0.cpu() - MEAN) / STD).abs().max() < 10


def test_a_condition_in_other_units_has_the_same_effect():
    points, values = torch.randn(16, 2), torch.rand(16)

    def samples(offset, factor):
        data = Dataset(points, conditions={"year": offset + factor * values})
        list(training := Training(data, precision="fp32", **QUICK))
        return training.model.sample(2, conditions={"year": offset + factor * values[:2]})[0]

    assert_close(samples(2000, 20), samples(-30, 1), atol=1e-3, rtol=0)


def test_a_base_keeps_its_scale_unless_it_trains_on_data_that_is_far_from_it(tmp_path):
    list(base := Training(distant_points(), tmp_path, **QUICK))
    elsewhere = Dataset(distant_points().items * 100)
    assert Training(distant_points(), init=tmp_path).model.scales == base.model.scales
    assert Training(distant_points(), init=tmp_path, lora=1).model.scales == base.model.scales
    with pytest.raises(ValueError, match="far from those that it was trained on"):
        Training(elsewhere, init=tmp_path, lora=1)
    assert Training(elsewhere, init=tmp_path).model.scales["x"].mean[0] > 100_000


def test_an_objective_of_your_own_sees_the_datas_units_unless_it_asks():
    class Mean(Objective):
        def __init__(self):
            super().__init__()
            self.mean = torch.nn.Parameter(torch.zeros(2))

        def forward(self, batch):
            return (batch["x"] - self.mean).square().sum(dim=1)

    def first_loss(**settings):
        return next(iter(Training(distant_points(), objective=Mean, **settings, **QUICK))).loss

    assert first_loss(standardise=True) < 10 and first_loss() > 1e6
