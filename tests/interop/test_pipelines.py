import json
import shutil
import subprocess
import sys

import diffusers
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from gentools.cli import main
from gentools.data import Dataset
from gentools.diffusion.generation import SeededNoise
from gentools.training import Training, export, load_model

STOCK = """
import sys, numpy, torch
from diffusers import DiffusionPipeline
folder, out, *seeds = sys.argv[1:]
generators = [torch.Generator().manual_seed(int(seed)) for seed in seeds]
pipeline = DiffusionPipeline.from_pretrained(folder)
numpy.save(out, pipeline(len(seeds), generators, num_inference_steps=10, output_type="np").images)
assert "gentools" not in sys.modules
"""
SETTINGS = {"model": "diffusers-unet", "batch_size": 8, "device": "cpu"}


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    list(Training(tiny, folder, steps=30, **SETTINGS))
    return folder


@pytest.fixture
def exported(run, tmp_path):
    export(load_model(run), tmp_path / "pipeline", label=3)
    return tmp_path / "pipeline"


@pytest.mark.slow
def test_a_diffusers_unet_learns_in_our_loop_and_resumes(run, tiny, tmp_path):
    training = Training(tiny, shutil.copytree(run, tmp_path / "run"), steps=31, device="cpu")
    assert isinstance(training.network.unet, diffusers.UNet2DModel)
    assert [step.number for step in training] == [31]
    assert training.history[-1].loss < training.history[0].loss / 2


@pytest.mark.slow
def test_stock_diffusers_draws_our_samples_from_the_same_noise(run, tmp_path):
    assert main(["export", str(run), "--out", str(tmp_path / "out"), "--label", "3"]) == 0
    seeds = [str(stream.initial_seed()) for stream in SeededNoise(0, range(4)).streams]
    program = [sys.executable, "-c", STOCK, tmp_path / "out", tmp_path / "theirs.npy"]
    subprocess.run([*program, *seeds], check=True)
    theirs = 2 * torch.from_numpy(np.load(tmp_path / "theirs.npy")).permute(0, 3, 1, 2) - 1

    model = load_model(run, device="cpu")
    assert_close(model.sample(4, 3, steps=10, guidance=1)[0], theirs, atol=1e-4, rtol=0)
    assert (model.sample(4, 4, steps=10, guidance=1)[0] - theirs).abs().max() > 0.01


@pytest.mark.parametrize("sampler", ["ddpm", "dpmpp"])
def test_without_a_label_the_export_draws_any_class(run, tmp_path, sampler):
    export(load_model(run), tmp_path)
    ours, _ = load_model(run, device="cpu").sample(3, sampler=sampler, steps=5, guidance=0)
    back, labels = load_model(tmp_path, device="cpu").sample(3, sampler=sampler, steps=5)
    assert labels is None
    assert_close(back, ours, atol=2e-3, rtol=0)


def test_colour_pictures_that_are_not_square_go_out_and_come_back(tmp_path):
    data = Dataset(torch.randint(256, (4, 3, 4, 8), dtype=torch.uint8))
    list(training := Training(data, steps=2, schedule="linear", target="noise", **SETTINGS))
    export(training.model, tmp_path)
    back = load_model(tmp_path, device="cpu")
    assert_close(
        back.sample(2, steps=4)[0], training.model.sample(2, steps=4)[0], atol=5e-3, rtol=0
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "unet-small"}, "--model diffusers-unet"),
        ({"schedule": "flow"}, "a DDPM schedule"),
        ({"target": "flow"}, "noise, x0 or v"),
        ({"label_dropout": 0}, "--label"),
    ],
)
def test_what_cannot_be_exported_is_told_what_to_do(tiny, tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        export(Training(tiny, **SETTINGS | settings).model, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_an_export_never_overwrites(run, exported, snapshot):
    before = snapshot(exported)
    with pytest.raises(ValueError, match="not empty"):
        export(load_model(run), exported)
    assert snapshot(exported) == before


def test_the_flat_layout_of_early_pipelines_loads(exported):
    expected, _ = load_model(exported).sample(1, steps=2)
    for part in ("unet", "scheduler"):
        shutil.copytree(exported / part, exported, dirs_exist_ok=True)
        shutil.rmtree(exported / part)
    assert_close(load_model(exported).sample(1, steps=2)[0], expected)


@pytest.mark.parametrize(
    "change",
    [
        {"unet": ["trap", "Net"]},
        {"scheduler": ["trap", "Net"]},
        {"vqvae": ["diffusers", "VQModel"]},
    ],
)
def test_a_pipeline_of_other_parts_is_refused_and_its_code_never_runs(exported, change):
    index = json.loads((exported / "model_index.json").read_text())
    (exported / "model_index.json").write_text(json.dumps(index | change))
    for part in ("unet", "scheduler"):
        (exported / part / "trap.py").write_text("raise SystemExit")
    with pytest.raises(ValueError, match="one UNet2DModel"):
        load_model(exported)


def test_damaged_weights_are_named(exported):
    (exported / "unet/diffusion_pytorch_model.safetensors").write_bytes(b"half a file")
    with pytest.raises(ValueError, match="could not load the unet"):
        load_model(exported)


def test_a_name_that_the_hub_lacks_is_explained(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ValueError, match=r"no such folder\.\nNor could it be fetched"):
        load_model("runs/absent")
