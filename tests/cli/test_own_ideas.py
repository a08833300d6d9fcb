"""Every setting, and every part of the user's own, from the command line."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gentools.data import load_data
from gentools.runs.history import COLUMNS, read_rows

CODE = """
import torch
from gentools.training import Objective

class Fit(Objective):
    def __init__(self, width):
        super().__init__()
        self.mean = torch.nn.Parameter(torch.zeros(width))

    def forward(self, batch):
        return {"error": (batch["x"] - self.mean).square().sum(1), "offset": batch["x"][:, 0] - 9}

    def sample(self, n):
        return self.mean + torch.randn(n, 2)
"""
CONFIG = """
data: moons
objective: {target: my_idea.Fit, params: {width: 2}}
optimiser: {target: torch.optim.SGD, params: {lr: 0.1, momentum: 0.5}}
validation: 50
"""


def stored(name):
    return json.loads(Path("run/config.json").read_text())["settings"][name]


def test_flags_reach_the_run_and_can_turn_a_recipes_cap_off(gentools, tiny_npz):
    flags = "--steps 1 --lr 1e-3 --v-cap off --ema fixed --no-conditional --preview-every 0"
    assert gentools(f"train --data {tiny_npz} --out run {flags}").status == 0
    assert [*map(stored, ("lr", "v_cap", "ema", "conditional"))] == [0.001, None, "fixed", False]


@pytest.mark.slow
def test_an_objective_and_an_optimiser_in_a_file_train_resume_sample_and_plot(
    gentools, monkeypatch
):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_idea.py").write_text(CODE)
    Path("c.yaml").write_text(CONFIG)
    for steps in (3, 5):
        assert gentools(f"train --config c.yaml --out run --steps {steps}").status == 0
    assert (stored("objective"), stored("lr")) == ("own", 0.1)
    assert "my_idea" not in Path("run/config.json").read_text()
    assert "needs an objective of your own" in gentools("sample run --out a.npz").err
    assert gentools("sample run --out a.npz --n 7 --config c.yaml").status == 0
    assert len(load_data("a.npz")) == 7 and gentools("plot run").status == 0
    Path("c.yaml").write_text(CONFIG.replace("width", "with"))
    assert "my_idea.Fit failed" in gentools("train --config c.yaml --out other").err
    del sys.modules["my_idea"]


@pytest.mark.parametrize("held_out", ["3", "test", "set/test"])
@pytest.mark.slow
def test_validation_is_a_number_a_split_or_a_source(gentools, held_out):
    for split in ("train", "test"):
        gentools(f"sample pretrained-digits --n 5 --steps 1 --out set/{split}")
    flags = f"--size 8 --steps 2 --preview-every 0 --validation {held_out}"
    assert gentools(f"train --data set --out run {flags}").status == 0
    assert ["validation" in row for row in read_rows(Path("run/metrics.csv"), COLUMNS)] == [0, 1]


@pytest.mark.slow
def test_tensorboard_reads_what_the_csv_holds_across_a_resume(gentools):
    for flags in ("--steps 2", "--steps 4 --tensorboard", "--steps 6 --tensorboard"):
        assert gentools(f"train --data moons --out run --validation 9 {flags}").status == 0
    board, rows = (
        EventAccumulator("run/tensorboard").Reload(),
        read_rows(Path("run/metrics.csv"), ()),
    )
    for tag, column in {"loss/total": "loss", "loss/validation": "validation"}.items():
        logged = [number for event in board.Scalars(tag) for number in (event.step, event.value)]
        kept = [row[name] for row in rows if column in row for name in ("step", column)]
        assert logged == pytest.approx(kept) != []
    assert board.Images("samples")[-1].step == 6


@pytest.mark.parametrize("line", ["--traceback data nothing", "data nothing --traceback"])
def test_a_switch_shows_the_traceback(gentools, line):
    status, _, said = gentools(line)
    assert status == 1 and "sources.py" in said and "gentools: unknown data" in said
    assert "Traceback" not in gentools("data nothing").err


@pytest.mark.parametrize(
    ("shape", "outputs"), [((2, 33), "png npz npy"), ((4, 3, 3), "npy"), ((4, 5, 1), "npy")]
)
@pytest.mark.slow
def test_signals_and_narrow_latents_train_and_are_read_back(gentools, shape, outputs):
    np.save("x.npy", np.random.default_rng(0).normal(size=(6, *shape)).astype("f4"))
    assert gentools("train --data x.npy --out run --steps 1 --batch-size 2").status == 0
    for suffix in outputs.split():
        assert gentools(f"sample run --n 3 --steps 2 --out s.{suffix}").status == 0
        assert suffix == "png" or load_data(f"s.{suffix}").items.shape == (3, *shape)
