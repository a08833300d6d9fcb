"""Flows and ordered tokens from the command line, as diffusion is."""

import json
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from gentools.data import Dataset, load_data
from gentools.training import Training, load_model

BOTH = pytest.mark.parametrize("objective", ["tarflow", "ordered-tokens"])


@pytest.mark.slow
@BOTH
@pytest.mark.parametrize("folders", [["."], ["cats", "dogs"]], ids=["unlabelled", "labelled"])
def test_own_pictures_train_sample_and_score(
    gentools, tmp_path, quick_classifier, objective, folders
):
    for i, pixels in enumerate(np.random.default_rng(0).integers(256, size=(16, 17, 17, 3))):
        (folder := tmp_path / "photos" / folders[i % len(folders)]).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{i}.png")
    assert gentools(f"train --data photos --objective {objective} --steps 2 --out run").status == 0
    assert gentools("sample run --n 3 --out drawn.npz").status == 0
    assert load_data("drawn.npz").items.shape == (3, 3, 17, 17)
    bits = json.loads(gentools("eval run --data photos --n 8 --json").out)["bits_per_dimension"]
    assert bits["model"] > bits["gaussian"] > 8 if objective == "tarflow" else bits is None


@pytest.mark.slow
@BOTH
def test_a_resumed_run_is_an_unbroken_one_and_batches_do_not_change_samples(
    tiny, tmp_path, objective
):
    settings = {"objective": objective, "steps": 4, "batch_size": 4, "checkpoint_every": 1}
    list(whole := Training(tiny, **settings))
    list(islice(Training(tiny, tmp_path, **settings), 2))
    assert [step.number for step in Training(tiny, tmp_path)] == [3, 4]
    model = load_model(tmp_path)
    assert_close(model.objective.state_dict(), whole.model.objective.state_dict(), atol=0, rtol=0)
    together, apart = (model.sample(3, batch_size=size)[0] for size in (3, 2))
    assert_close(together, apart, atol=1e-4, rtol=0)
    assert together.abs().max() <= 1 and not torch.equal(together, model.sample(3, guidance=1)[0])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--objective tarflow --model unet-small", "needs the model tarflow-small"),
        ("--objective ordered-tokens --model tarflow-small", "need the model tokens-small"),
        ("--objective tarflow --no-nested-dropout", "does not use the setting nested_dropout"),
        ("--objective ordered-tokens --noise-std 0.1", "does not use the setting noise_std"),
        ("--objective tarflow --noise-std -1", "noise_std"),
        ("--objective ordered-tokens --data moons", "this objective is for pictures"),
    ],
)
def test_what_does_not_fit_is_refused(gentools, tiny_npz, tmp_path, flags, said):
    outcome = gentools(f"train --data {tiny_npz} --steps 1 --out run {flags}")
    assert outcome.status and said in outcome.err and not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "options", "said"),
    [
        ({"objective": "ordered-tokens"}, {"tokens": 9}, "from 1 to 8"),
        ({"objective": "ordered-tokens"}, {"tokens": 0}, "from 1 to 8"),
        ({"objective": "ordered-tokens"}, {"guidance": float("nan")}, "finite"),
        ({"objective": "tarflow"}, {"steps": 5}, "takes no steps"),
        ({"objective": "tarflow", "conditional": False}, {"guidance": 2}, "trained with labels"),
        ({"objective": "tarflow", "label_dropout": 0}, {"guidance": 2}, "label dropout"),
        ({}, {"tokens": 2}, "takes no tokens"),
    ],
)
def test_so_is_a_way_to_sample_that_the_run_does_not_have(tiny, settings, options, said):
    with pytest.raises(ValueError, match=said):
        Training(tiny, steps=1, **settings).model.sample(2, **options)


@BOTH
def test_a_condition_is_refused_and_not_ignored(tiny, objective):
    data = Dataset(tiny.items, tiny.labels, conditions={"slant": torch.rand(10)})
    with pytest.raises(ValueError, match="not the condition 'slant'"):
        Training(data, objective=objective, steps=1)


def test_only_pictures_get_the_heavy_noise_and_points_are_not_guided(tiny):
    runs = [Training(data, objective="tarflow", steps=1) for data in (tiny, load_data("moons"))]
    list(runs[1])
    assert torch.equal(runs[1].model.sample(4)[0], runs[1].model.sample(4, guidance=1)[0])
    assert [each.settings.noise_std for each in runs] == [0.6, 0.05]


@pytest.mark.extended
@pytest.mark.parametrize("model", ["tarflow-large", "tokens-large"])
def test_a_recipe_for_a_gpu_takes_a_step(model):
    colour = Dataset(torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8), torch.arange(2))
    (step,) = Training(colour, model=model, steps=1, batch_size=2, precision="fp32")
    assert 0 < step.loss < 5 and not step.skipped


@pytest.mark.slow
def test_a_prior_can_be_trained_as_a_second_stage(tiny, tmp_path):
    list(first := Training(tiny, tmp_path, objective="ordered-tokens", steps=3, precision="fp32"))
    second = Training(tiny, init=tmp_path, freeze="encoder,decoder", steps=3, precision="fp32")
    list(second)
    before, after = first.model.objective.network.state_dict(), second.network.state_dict()
    moved = {name.split(".")[0] for name in after if not torch.equal(before[name], after[name])}
    assert moved == {"prior", "head"}
