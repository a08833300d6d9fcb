"""Runs on an autoencoder's latents."""

import shutil
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from gentools.data import Dataset, load_data, subset, to_channels, to_float
from gentools.data.creatures import random_creatures
from gentools.evaluation.creatures import psnr
from gentools.training import Training, export, load_model
from gentools.training.latents import LatentConfig

QUICK = {"batch_size": 4, "precision": "fp32"}
TUNED = QUICK | {"steps": 6, "autoencoder_share": 0.5, "flip": True}


@pytest.fixture(scope="module")
def creatures():
    return random_creatures(12).as_dataset()


@pytest.fixture(scope="module")
def run(creatures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("latent")
    list(Training(creatures, folder, steps=2, **QUICK))
    return folder


def noise_pictures(*shape):
    return Dataset(torch.randint(256, (4, *shape), dtype=torch.uint8))


@pytest.mark.parametrize(
    ("shape", "settings", "is_latent"),
    [
        ((3, 64, 64), {}, True),
        ((3, 72, 64), {"model": "latent-medium"}, True),
        ((3, 64, 64), {"autoencoder": "none"}, False),
        ((3, 64, 64), {"model": "quick-small"}, False),
        ((3, 64, 64), {"objective": "autoencoder"}, False),
        ((3, 32, 32), {}, False),
        ((3, 66, 66), {}, False),
        ((1, 64, 64), {}, False),
        ((1, 16, 24), {"autoencoder": "pretrained-autoencoder"}, True),
    ],
)
def test_which_pictures_get_latents(shape, settings, is_latent):
    model = Training(noise_pictures(*shape), device="cpu", **settings).model
    assert (model.autoencoder is not None) == is_latent
    assert model.shape == shape == model.sample(1)[0].shape[1:]


def test_the_default_autoencoder_is_tuned_only_where_it_fits_badly(creatures):
    assert Training(creatures).autoencoder_training() is None
    tuning = Training(noise_pictures(3, 64, 64), seconds=100, device="cpu").autoencoder_training()
    assert tuning.settings.seconds == pytest.approx(35)


def test_tuning_counts_in_a_budget_of_seconds(creatures):
    training = Training(creatures, seconds=1, autoencoder_share=0.5, **QUICK)
    steps = list(training)
    assert steps[0].seconds > 0.5 and all(step.seconds < 1 for step in steps[:-1])
    assert steps[0].lr == pytest.approx(training.settings.lr * training.settings.lr_floor)


def test_the_objective_is_given_standardised_latents(creatures, run):
    space = load_model(run, device="cpu").autoencoder
    latents = space.encode(creatures.items)
    std, mean = torch.std_mean(latents, dim=(0, 2, 3), correction=0)
    assert latents.shape == (12, 8, 8, 8)
    assert_close((std, mean), (torch.ones(8), torch.zeros(8)), atol=1e-4, rtol=0)
    assert psnr(space.decode(latents), creatures.items) > 30


def test_a_mirrored_picture_has_its_own_latents_and_a_mirrored_condition(creatures):
    data = replace(creatures, conditions={"copy": creatures.items})
    training = Training(data, steps=1, flip=True, device="cpu", **QUICK)
    list(training)
    batch = training._setup.loader.batch_for_step(0, 12, flip=True)
    pictures = torch.pixel_shuffle(batch["copy"], 8)
    assert_close(batch["x"], training.model.autoencoder.encode(pictures), atol=1e-4, rtol=0)
    unchanged = sum((picture == data[:][0]).flatten(1).all(dim=1).any() for picture in pictures)
    assert 0 < unchanged < 12


def test_conditions_lose_nothing_on_the_way_to_the_grid():
    config = LatentConfig(network={}, channels=3, picture_shape=(3, 16, 16), shape=(8, 2, 2))
    given = {"mask": torch.rand(3, 16, 16) > 0.5, "small": torch.rand(3, 1, 4, 4)}
    found = config.on_grid(given | {"amount": torch.ones(3, 5)})
    assert torch.equal(torch.pixel_shuffle(found["mask"], 8)[:, 0], given["mask"])
    assert torch.equal(torch.pixel_shuffle(found["small"], 2), given["small"])
    assert found["amount"].shape == (3, 5)


@pytest.mark.slow
@pytest.mark.parametrize("stop_in", ["the autoencoder", "the model"])
def test_a_stopped_run_resumes_exactly(creatures, tmp_path, stop_in):
    settings = TUNED | {"device": "cpu"}
    list(unbroken := Training(creatures, **settings))
    first = Training(creatures, tmp_path, **settings)
    for _ in first.autoencoder_training() if stop_in == "the autoencoder" else first:
        break
    list(Training(creatures, tmp_path, device="cpu", precision="fp32"))

    resumed, expected = load_model(tmp_path, device="cpu"), unbroken.model
    exactly = {"atol": 0, "rtol": 0}
    assert_close(resumed.autoencoder.state_dict(), expected.autoencoder.state_dict(), **exactly)
    assert_close(resumed.objective.state_dict(), expected.objective.state_dict(), **exactly)
    untuned = load_model("pretrained-autoencoder", device="cpu").objective.network
    assert not torch.equal(resumed.autoencoder.network.encoder[0].bias, untuned.encoder[0].bias)


def test_a_run_that_was_killed_before_its_first_checkpoint_starts_again(creatures, run, tmp_path):
    for name in "config.json", "autoencoder.safetensors":
        shutil.copy(run / name, tmp_path)
    assert len(list(Training(creatures, tmp_path, precision="fp32"))) == 2
    assert_close(
        load_model(tmp_path).objective.state_dict(), load_model(run).objective.state_dict()
    )


def test_a_run_without_its_autoencoder_says_so(creatures, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    (copy / "autoencoder.safetensors").unlink()
    with pytest.raises(ValueError, match=r"autoencoder\.safetensors is missing"):
        load_model(copy)
    with pytest.raises(ValueError, match=r"autoencoder\.safetensors is missing"):
        Training(creatures, copy, steps=4)


def test_every_state_and_every_edit_is_a_picture(creatures, run):
    model = load_model(run, device="cpu")
    *_, last = model.trajectory(2, prompt="a creature", steps=2)
    assert last.x0.shape == (2, 3, 64, 64)
    assert_close(last.x, model.sample(2, prompt="a creature", steps=2)[0])
    kept, _ = model.sample(12, start=creatures.items, strength=0)
    assert psnr(kept, creatures.items) > 30


@pytest.mark.parametrize("how", [{}, {"lora": 2}, {"objective": "distil"}, {"control": True}])
def test_a_run_from_a_base_keeps_its_latents_and_opens_alone(run, tmp_path, how):
    clay = subset(load_data("clay-creatures"), 8)
    if "control" in how:
        clay = replace(clay, conditions=clay.conditions | {"grey": to_channels(clay.items, 1)})
    base = shutil.copytree(run, tmp_path / "base")
    list(Training(clay, tmp_path / "new", init=base, steps=1, **QUICK, **how))
    shutil.rmtree(base)

    model = load_model(tmp_path / "new")
    assert_close(model.autoencoder.state_dict(), load_model(run).autoencoder.state_dict())
    conditions = {name: rows for name, rows in clay.conditions.items() if name != "text"}
    assert model.sample(1, prompt="creature", conditions=conditions)[0].shape == (1, 3, 64, 64)


def test_a_held_out_set_is_encoded_too(creatures):
    held_out = random_creatures(4, held_out=True).as_dataset()
    losses = []
    for validation in held_out, replace(held_out, items=255 - held_out.items):
        (step,) = Training(creatures, steps=1, validation=validation, **QUICK)
        losses.append(step.metrics["validation"])
    assert losses[0] != losses[1]


def test_the_cache_tells_autoencoders_of_one_name_apart(creatures, tmp_path):
    for seed in 0, 1:
        shutil.rmtree(tmp_path / "first", ignore_errors=True)
        stage = {"objective": "reconstruction", "steps": 1, "seed": seed}
        list(Training(creatures, tmp_path / "first", **stage, **QUICK))
        training = Training(creatures, autoencoder=tmp_path / "first", steps=1, **QUICK)
        list(training)
        batch = training._setup.loader.batch(torch.arange(3))
        expected = training.model.autoencoder.encode(creatures.items[:3])
        assert_close(batch["x"], expected, atol=1e-3, rtol=0)


@pytest.mark.slow
def test_a_diffusers_autoencoder_encodes_and_decodes_as_it_does_there(tiny, tmp_path):
    from diffusers import AutoencoderKL

    blocks = {
        "down_block_types": ["DownEncoderBlock2D"] * 2,
        "up_block_types": ["UpDecoderBlock2D"] * 2,
    }
    vae = AutoencoderKL(block_out_channels=[8, 8], norm_num_groups=4, **blocks).eval()
    vae.save_pretrained(tmp_path / "pipeline/vae")
    data = load_data(tiny, channels=3)
    list(Training(data, tmp_path / "run", autoencoder=tmp_path / "pipeline", steps=1, **QUICK))
    shutil.rmtree(tmp_path / "pipeline")

    model, x = load_model(tmp_path / "run", device="cpu"), to_float(data.items)
    with torch.no_grad():
        expected = vae.decode(vae.encode(x).latent_dist.mode()).sample.clamp(-1, 1)
    assert model.network_shape == (4, 4, 4) and model.classes == data.classes
    assert_close(model.autoencoder.decode(model.autoencoder.encode(x)), expected, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_the_autoencoder_may_be_a_vae_of_ours_or_that_of_a_latent_run(tiny, run, tmp_path):
    list(Training(tiny, tmp_path, objective="autoencoder", steps=1, **QUICK))
    for source, shape in (tmp_path, (2, 2, 2)), (run, (8, 1, 1)):
        list(training := Training(tiny, autoencoder=source, steps=1, **QUICK))
        assert training.model.network_shape == shape
        assert training.model.sample(2)[0].shape == (2, 1, 8, 8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"autoencoder": "runs/mistyped"}, "there is no autoencoder"),
        ({"autoencoder": "pretrained-digits"}, "not an autoencoder"),
        ({"autoencoder": "none", "autoencoder_share": 0.2}, "needs an autoencoder"),
        ({"autoencoder": "pretrained-creatures", "autoencoder_share": 0.2}, "is not one"),
        ({"init": "pretrained-creatures", "autoencoder": "none"}, "keeps that one"),
        ({"init": "pretrained-creatures", "autoencoder_share": 0.2}, "nothing is tuned"),
        ({"init": "pretrained-emoji", "autoencoder": "pretrained-autoencoder"}, "keeps that one"),
        ({"autoencoder": "pretrained-autoencoder", "objective": "masked"}, "takes no autoencoder"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(
    creatures, tmp_path, settings, message
):
    with pytest.raises(ValueError, match=message):
        Training(creatures, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_data_that_the_autoencoder_cannot_take_is_refused(digits):
    with pytest.raises(ValueError, match="multiples of 8"):
        Training(digits, autoencoder="pretrained-autoencoder")
    with pytest.raises(ValueError, match="holds points"):
        Training(load_data("moons"), autoencoder="pretrained-autoencoder")


def test_export_is_refused(run, tmp_path):
    with pytest.raises(ValueError, match="--autoencoder none"):
        export(load_model(run), tmp_path / "pipeline")
