"""Training that starts from a published pipeline."""

import diffusers
import pytest
import torch
from torch.testing import assert_close

from gentools.training import Training, export, load_model

SETTINGS = {"steps": 2, "batch_size": 2, "device": "cpu"}
KINDS = {
    "plain": ({}, {}),
    "half precision": ({}, {}, "fp16"),
    "learned variance": ({"out_channels": 2}, {"variance_type": "learned_range"}),
    "learned time": ({"time_embedding_type": "learned", "num_train_timesteps": 200}, {}),
    "v, with classes": ({"num_class_embeds": 10}, {"prediction_type": "v_prediction"}),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_it_starts_with_the_loss_that_diffusers_would_train_on(publish, tiny, tmp_path, kind):
    unet, scheduler = publish(tmp_path / "theirs", *KINDS[kind])
    training = Training(tiny, tmp_path / "run", init=tmp_path / "theirs", **SETTINGS)
    batch = training.objective.draw(
        tiny.batch(slice(4)) if "classes" in kind else {"x": tiny[:4][0]}
    )
    x0, eps, t = batch["x"], batch["eps"], batch["t"].long()
    said = unet(scheduler.add_noise(x0, eps, t), t, batch.get("label")).sample[:, :1]
    wanted = scheduler.get_velocity(x0, eps, t) if kind.startswith("v") else eps
    assert_close(training.objective(batch), (said - wanted).square().mean((1, 2, 3)))

    list(training)
    (tmp_path / "theirs").rename(tmp_path / "gone")
    assert len(list(Training(tiny, tmp_path / "run", steps=3))) == 1
    child = Training(tiny, init=tmp_path / "run", **SETTINGS)
    model = load_model(tmp_path / "run", device="cpu")
    assert_close(child.model.sample(2, steps=2), model.sample(2, steps=2))
    export(model, tmp_path / "ours", label=3 if model.classes else None)
    again = diffusers.DDPMPipeline.from_pretrained(tmp_path / "ours").scheduler
    assert_close(again.alphas_cumprod, scheduler.alphas_cumprod)
    assert again.config.prediction_type == scheduler.config.prediction_type


def test_a_scheduler_that_expects_a_learned_variance_samples(publish, tmp_path):
    _, scheduler = publish(tmp_path, *KINDS["learned variance"])
    model = load_model(tmp_path, device="cpu")
    assert model.sample(2, sampler=scheduler, steps=2)[0].isfinite().all()


def test_a_published_network_is_refused_without_its_pipeline(publish, tiny, tmp_path):
    publish(tmp_path)
    unet, settings = diffusers.DDPMPipeline.from_pretrained(tmp_path).unet, {"conditional": False}
    with pytest.raises(ValueError, match="a schedule and a target of its own"):
        Training(tiny, model=unet, **settings)
    assert Training(tiny, model=unet, init=tmp_path).settings.target == "noise"


def test_data_that_a_published_network_cannot_take_is_named(publish, tiny, tmp_path):
    publish(tmp_path)
    with pytest.raises(ValueError, match="knows 0 classes"):
        Training(tiny, init=tmp_path, conditional=True)
    colour = type(tiny)(torch.zeros(2, 3, 8, 8, dtype=torch.uint8))
    with pytest.raises(ValueError, match="--channels 1"):
        Training(colour, init=tmp_path)
