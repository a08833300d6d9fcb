"""A network, schedule, target, sampler or optimiser is a name or the thing itself."""

import math
from copy import deepcopy
from functools import partial
from itertools import islice

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from gentools.data import Dataset
from gentools.diffusion import Schedule, ddim
from gentools.training import Training, load_model

SETTINGS = {"steps": 4, "batch_size": 4, "device": "cpu", "precision": "fp32"}
EXACTLY = {"atol": 0, "rtol": 0}


class Layers(nn.Sequential):
    def forward(self, x, time, label):
        return super().forward(x).reshape(x.shape)


class View(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.shape = shape

    def forward(self, x):
        return x.view(len(x), *self.shape)


def dense(*middle):
    return Layers(nn.Flatten(), nn.Linear(64, 16), *middle, nn.Linear(16, 64))


NETWORKS = {
    "view": lambda: Layers(nn.Conv2d(1, 4, 3, padding=1), View(-1), nn.Linear(256, 64)),
    "conv3d": lambda: Layers(View(1, 1, 8, 8), nn.Conv3d(1, 1, 3, padding=1)),
    "batch norm": lambda: dense(nn.BatchNorm1d(16), nn.Dropout(0.5)),
    "lazy": lambda: Layers(nn.Flatten(), nn.LazyLinear(64)),
    "weight norm": lambda: dense(nn.utils.parametrizations.weight_norm(nn.Linear(16, 16))),
}


def trained(data, out=None, **settings):
    list(training := Training(data, out, **SETTINGS | settings))
    return training


def weights(training):
    return training.network.state_dict()


@pytest.mark.parametrize("name", NETWORKS)
def test_an_ordinary_module_trains_resumes_loads_and_samples(tiny, tmp_path, name):
    make = NETWORKS[name]
    list(islice(Training(tiny, tmp_path, model=make, **SETTINGS), 2))
    resumed, unbroken = trained(tiny, tmp_path, model=make), trained(tiny, model=make)
    assert_close(weights(resumed), weights(unbroken), **EXACTLY)
    loaded = load_model(tmp_path, network=make(), device="cpu")
    assert_close(loaded.sample(2, steps=2), unbroken.model.sample(2, steps=2))


def test_a_skipped_step_leaves_batch_norm_as_it_was(tiny):
    training = Training(tiny, model=NETWORKS["batch norm"], **SETTINGS)
    steps = iter(training)
    next(steps)
    before = deepcopy(weights(training))
    training.network[1].register_forward_hook(lambda _, x, out: out * math.inf)
    assert math.isnan(next(steps).loss)
    assert_close(weights(training), before, **EXACTLY)


def test_two_loads_into_one_module_stay_apart(tiny, tmp_path):
    runs = [trained(tiny, tmp_path / str(seed), model=dense, seed=seed) for seed in (0, 1)]
    module = dense()
    models = [load_model(run.folder, network=module, device="cpu") for run in runs]
    for model, run in zip(models, runs, strict=True):
        assert_close(model.sample(2, steps=2), run.model.sample(2, steps=2))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (dense(nn.Tanh()), r"it had \(2\): ReLU\(\) where this has \(2\): Tanh\(\)"),
        (dense(nn.ReLU(), nn.Linear(16, 16)), "another network"),
    ],
)
def test_resuming_with_another_network_says_so_even_if_the_weights_fit(
    tiny, tmp_path, other, message
):
    trained(tiny, tmp_path, model=dense(nn.ReLU()))
    with pytest.raises(ValueError, match=message):
        Training(tiny, tmp_path, model=other)


def test_muon_takes_linear_layers_where_there_is_no_convolution_and_says_if_it_has_none(tiny):
    muon, adamw = (trained(tiny, model=dense, optimiser=name) for name in ("muon", "adamw"))
    assert not torch.allclose(muon.network[1].weight, adamw.network[1].weight)
    with pytest.warns(UserWarning, match="AdamW alone"):
        Training(tiny, model=NETWORKS["conv3d"], optimiser="muon")


class Line(Schedule):
    def __init__(self, power=1):
        self.power = power

    def alpha_sigma(self, t):
        return 1 - t**self.power, t**self.power


def test_a_schedule_and_a_target_of_your_own_match_the_named_ones(tiny, tmp_path):
    parts = {"schedule": Line(), "target": lambda alpha, sigma: (-1, 1)}
    mine, named = trained(tiny, tmp_path, **parts), trained(tiny, schedule="flow")
    assert_close(weights(mine), weights(named), **EXACTLY)
    loaded = load_model(tmp_path, device="cpu", **parts)
    for spacing in ("uniform", "karras"):
        samples = (each.sample(2, steps=3, spacing=spacing) for each in (loaded, named.model))
        assert_close(*samples, atol=1e-4, rtol=0)
    with pytest.raises(ValueError, match="needs a schedule of your own"):
        load_model(tmp_path, target=parts["target"])
    with pytest.raises(ValueError, match="other code"):
        Training(tiny, tmp_path, **parts | {"schedule": Line(power=2)})


def test_a_sampler_may_be_a_function_that_yields_or_returns(pretrained):
    def last(denoiser, x, grid, label):
        return [*ddim(denoiser, x, grid, label)][-1].x

    named = pretrained.sample(2, sampler="ddim", steps=3)
    for function in (ddim, last):
        assert_close(pretrained.sample(2, sampler=function, steps=3), named, **EXACTLY)


@pytest.mark.parametrize(
    "settings",
    [
        lambda net: {"optimiser": torch.optim.SGD(net.parameters(), lr=0.25)},
        lambda net: {"optimiser": partial(torch.optim.SGD, lr=0.25)},
        lambda net: {"optimiser": torch.optim.SGD, "lr": 0.25},
        lambda net: {"optimiser": lambda weights, lr: torch.optim.SGD(weights, lr), "lr": 0.25},
    ],
)
def test_sgd_of_your_own_moves_each_weight_by_its_rate_times_its_gradient(tiny, settings):
    before = deepcopy(network := dense())
    training = trained(tiny, model=network, steps=1, warmup=0, **settings(network))
    assert training.history[0].lr == 0.25
    for old, new in zip(before.parameters(), network.parameters(), strict=True):
        assert_close(new, old - 0.25 * new.grad)


def test_an_optimiser_of_your_own_resumes_and_is_not_swapped_unnoticed(tiny, tmp_path):
    adam = partial(torch.optim.AdamW, lr=0.01)
    list(islice(Training(tiny, tmp_path, optimiser=adam, **SETTINGS), 2))
    for other in (partial(adam, lr=0.02), torch.optim.SGD):
        with pytest.raises(ValueError, match="other code"):
            Training(tiny, tmp_path, optimiser=other)
    resumed, unbroken = trained(tiny, tmp_path, optimiser=adam), trained(tiny, optimiser=adam)
    assert_close(weights(resumed), weights(unbroken), **EXACTLY)
    assert load_model(tmp_path).classes


def test_an_optimiser_of_other_weights_or_an_ignored_decay_is_refused(tiny):
    with pytest.raises(ValueError, match="holds none of the weights"):
        Training(tiny, optimiser=torch.optim.SGD(dense().parameters()))
    with pytest.raises(ValueError, match="does not use the setting weight_decay"):
        Training(tiny, optimiser=torch.optim.SGD, weight_decay=0.1)


@pytest.mark.slow
def test_signals_are_learned():
    wave = torch.linspace(0, 6, 24).sin()
    data = Dataset(torch.stack([wave, -wave])[:, None] * 2, torch.arange(2))
    signals, _ = trained(data, steps=120, batch_size=8).model.sample(2, guidance=1)
    assert (signals - data.items).abs().mean() < 0.2
