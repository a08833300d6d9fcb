"""An objective of the user's own gets all that diffusion gets."""

import csv
import math
from functools import partial
from itertools import islice

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from gentools.data import Dataset, load_data
from gentools.diffusion import State
from gentools.objectives import Diffusion
from gentools.objectives.autoencoder import Autoencoding
from gentools.training import Objective, Training, export, load_model
from gentools.training.losses import add_randomness

SETTINGS = {"steps": 9, "batch_size": 6, "checkpoint_every": 2, "device": "cpu"}
EXACTLY = {"atol": 0, "rtol": 0}


class VAE(Objective):
    def __init__(self, beta=1.0):
        super().__init__()
        self.encoder, self.decoder, self.beta = nn.Linear(64, 4), nn.Linear(2, 64), beta

    def draw(self, batch):
        return batch | {"eps": torch.randn(len(batch["x"]), 2)}

    def forward(self, batch):
        x = batch["x"].flatten(1)
        mean, log_std = self.encoder(x).chunk(2, dim=1)
        error = self.decoder(mean + log_std.exp() * batch["eps"]) - x
        kl = (mean**2 + (2 * log_std).exp() - 1) / 2 - log_std
        return {"error": error.square().sum(1), "kl": self.beta * kl.sum(1)}

    def sample(self, n, noise, temperature=1.0):
        return self.decoder(temperature * noise(torch.empty(n, 2))).view(n, 1, 8, 8)


class Gaussian(Objective):
    """Its best weights are known exactly: the data's mean and standard deviation."""

    def __init__(self):
        super().__init__()
        self.mean, self.log_std = nn.Parameter(torch.zeros(2)), nn.Parameter(torch.zeros(2))

    def forward(self, batch):
        return (
            -torch.distributions.Normal(self.mean, self.log_std.exp()).log_prob(batch["x"]).sum(1)
        )


def trained(data, out=None, **settings):
    list(training := Training(data, out, **SETTINGS | settings))
    return training


@pytest.mark.slow
def test_maximum_likelihood_finds_the_mean_and_spread_and_validation_is_the_exact_loss():
    points = torch.tensor([1.0, -2.0]) + torch.tensor([0.5, 0.02]) * torch.randn(500, 2)
    held_out = Dataset(points[:70] + 0.01)
    settings = {"steps": 500, "batch_size": 500, "lr": 0.05, "validation": held_out}
    training = trained(Dataset(points), objective=Gaussian(), **settings)
    fitted = training.model.objective
    assert_close(fitted.mean, points.mean(0), atol=2e-3, rtol=0)
    assert_close(fitted.log_std.exp(), points.std(0), atol=0, rtol=0.02)
    exact = fitted({"x": held_out.items}).mean().item()
    assert training.history[-1].metrics["validation"] == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_it_is_interrupted_and_resumes_to_the_same_weights(tiny, tmp_path, stop_button, precision):
    settings = {"objective": VAE, "precision": precision, "steps": 20, "validation": 2}
    unbroken = trained(tiny, **settings)
    with pytest.raises(KeyboardInterrupt):
        for step in (training := Training(tiny, tmp_path, **SETTINGS | settings)):
            if step.number == 12:
                training.network.encoder.register_forward_hook(stop_button)
    resumed = Training(tiny, tmp_path, **SETTINGS | settings)
    assert [step.number for step in resumed] == [*range(14, 21)]
    assert math.isfinite(resumed.history[-1].loss)
    assert_close(resumed.network.state_dict(), unbroken.network.state_dict(), **EXACTLY)
    metrics = ([step.metrics for step in each.history] for each in (resumed, unbroken))
    assert_close(*metrics, **EXACTLY, equal_nan=True)
    loaded = load_model(tmp_path, objective=VAE, device="cpu")
    assert_close(loaded.sample(3)[0], unbroken.model.sample(3)[0], **EXACTLY)


def test_accumulation_changes_neither_the_noise_nor_the_terms(tiny):
    whole, parts = (trained(tiny, objective=VAE, accumulate=k, precision="fp32") for k in (1, 4))
    assert_close(whole.network.state_dict(), parts.network.state_dict(), atol=1e-5, rtol=0)
    assert parts.history[-1].metrics == pytest.approx(whole.history[-1].metrics, rel=1e-4)


def test_named_terms_add_up_to_the_loss_and_have_columns(tiny, tmp_path):
    history = trained(tiny, tmp_path, objective=VAE()).history
    rows = list(csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines()))
    assert [*rows[0]] == ["step", "loss", "lr", "images", "seconds", "error", "kl"]
    for step, row in zip(history, rows, strict=True):
        assert float(row["error"]) + float(row["kl"]) == pytest.approx(step.loss)


def test_it_samples_from_the_average_in_batches_of_any_size_with_options_of_its_own(tiny):
    training = trained(tiny, objective=VAE(), ema="fixed", ema_decay=0.5)
    model = training.model
    items, labels = model.sample(5, seed=3)
    assert labels is None and not torch.equal(items, model.sample(5)[0])
    assert_close(model.sample(5, seed=3, batch_size=2)[0], items)
    centre = model.sample(1, temperature=0)[0].flatten()
    assert_close(centre, model.objective.decoder.bias)
    raw = model.with_network(training.network).sample(1, temperature=0)[0].flatten()
    assert torch.equal(raw, training.network.decoder.bias) and not torch.equal(raw, centre)
    with pytest.raises(ValueError, match="sample takes no guidance"):
        model.sample(1, guidance=2)


def test_a_sample_that_yields_states_is_seeded_too(tiny):
    class Yielding(VAE):
        def sample(self, n, shape):
            for _ in range(2):
                x = torch.randn(n, *shape)
                yield State(x, x)

    model = Training(tiny, objective=Yielding).model
    first, again, other = (model.sample(2, seed=seed)[0] for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert len(list(model.trajectory(2))) == 2


def test_one_that_cannot_sample_or_be_exported_says_so(tiny, tmp_path):
    with pytest.raises(ValueError, match="Gaussian has no sample"):
        trained(load_data("moons"), objective=Gaussian()).model.sample(2)
    with pytest.raises(ValueError, match="another objective"):
        export(trained(tiny, objective=VAE()).model, tmp_path)


def test_a_changed_loss_is_refused_on_resuming_unless_strict_is_off(tiny, tmp_path):
    list(islice(Training(tiny, tmp_path, objective=VAE(), **SETTINGS), 3))
    with pytest.raises(ValueError, match="other code: with the same weights and noise, its kl"):
        Training(tiny, tmp_path, objective=VAE(beta=2))
    with pytest.raises(ValueError, match="needs an objective of your own"):
        Training(tiny, tmp_path)
    with pytest.warns(UserWarning, match="other code"):
        trained(tiny, tmp_path, objective=VAE(beta=2), strict=False)
    assert Training(tiny, tmp_path, objective=VAE(beta=2), strict=True).progress == 1


@pytest.mark.parametrize(
    ("method", "mistake", "message"),
    [
        ("forward", lambda self, batch: batch["x"].mean(), "one loss for each item"),
        ("forward", lambda self, batch: None, "one loss for each item"),
        ("forward", lambda self, batch: {"lr": batch["eps"][:, 0]}, "cannot be called 'lr'"),
        ("forward", lambda self, batch: batch["image"], r"failed on a batch of x \(2, 1, 8, 8\)"),
        ("forward", Objective.forward, "needs a forward"),
        ("draw", lambda self, batch: None, "draw must return the batch"),
        ("draw", lambda self, batch: batch | {"eps": torch.randn(5)}, "one for each item"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tiny, tmp_path, method, mistake, message):
    with pytest.raises(ValueError, match=message):
        Training(tiny, tmp_path / "run", objective=type("Mine", (VAE,), {method: mistake}))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": VAE, "target": "noise"}, "does not use the setting target"),
        ({"objective": VAE(), "model": "unet-small"}, "brings its own networks"),
        ({"objective": "autoencoder", "schedule": "flow"}, "does not use the setting schedule"),
        ({"kl_weight": 0.1}, "does not use the setting kl_weight"),
        ({"objective": nn.Linear(2, 2)}, "subclass of Objective"),
        ({"objective": "own"}, "pass the objective itself"),
        ({"objective": "vea"}, "unknown objective 'vea'"),
    ],
)
def test_a_choice_that_would_be_ignored_is_refused(tiny, settings, message):
    with pytest.raises(ValueError, match=message):
        Training(tiny, **settings)


class Scaled(Diffusion):
    def __init__(self, network, scale=1, **settings):
        super().__init__(network, **settings)
        self.scale = scale

    def forward(self, batch):
        return self.scale * super().forward(batch)


@pytest.mark.slow
def test_a_subclass_of_diffusion_gets_the_network_the_settings_and_the_samplers(tiny):
    plain, same = (trained(tiny, schedule="flow", objective=o) for o in ("diffusion", Scaled))
    assert_close(same.model.sample(2, sampler="heun"), plain.model.sample(2, sampler="heun"))
    doubled = trained(tiny, schedule="flow", objective=partial(Scaled, scale=2))
    assert doubled.history[0].loss == pytest.approx(2 * plain.history[0].loss)


def test_the_autoencoders_kl_is_torchs_and_its_run_loads_by_itself(tiny, tmp_path):
    training = trained(tiny, tmp_path, objective="autoencoder", kl_weight=0.5, steps=2)
    assert_close(load_model(tmp_path, device="cpu").sample(2), training.model.sample(2))
    vae, x = training.network, tiny[:][0]
    terms = Autoencoding(vae, kl_weight=0.5)(add_randomness(training.objective, {"x": x}))
    gaussian, normal = vae.encode(x).latent_dist, torch.distributions.Normal
    kl = torch.distributions.kl_divergence(normal(gaussian.mean, gaussian.std), normal(0, 1))
    assert_close(terms["kl"], 0.5 * kl.sum((1, 2, 3)))
