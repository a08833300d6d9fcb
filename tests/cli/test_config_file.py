import json
import sys
from pathlib import Path

import pytest

from gentools.cli.config_file import read_config
from gentools.data import load_data
from gentools.training import Training

MINE = """
import torch

class Net(torch.nn.Module):
    def __init__(self, width, gain):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(2, width), torch.nn.Linear(width, 2))
        self.gain = gain

    def forward(self, x, time, label):
        return self.gain * self.layers(x)

def ring(n):
    return [(torch.randn(2), i % 3) for i in range(n)]
"""
CONFIG = """
data: {target: my_code.ring, params: {n: 12}}
model:
  target: my_code.Net
  params: {width: 5, gain: 1e-1}
out: run
steps: 2
batch-size: 4
"""


@pytest.fixture
def from_file(tmp_path, tiny):
    def load(text, encoding="utf-8"):
        (tmp_path / "settings.yaml").write_bytes(text.encode(encoding))
        return Training(tiny, **read_config(tmp_path / "settings.yaml")).settings

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(from_file, encoding):
    text = "# café\r\nlr: 1e-3\r\nseed: 010\r\nflip: Yes\r\nmin_snr: null\r\nsteps: '5'\r\n"
    found = from_file(text, encoding)
    assert (found.lr, found.seed, found.flip, found.min_snr, found.steps) == (
        1e-3,
        10,
        True,
        None,
        5,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flip: ture", "flip = 'ture'"),
        ("batchsize: 3", "did you mean 'batch_size'"),
        ("size: big", "line 1: size must be"),
        ("model: {taget: a.B}", "expected `target"),
        ("model: {target: a.B, params: [1]}", "`params` should"),
        ("model: {target: absent.Net}", "No module named 'absent'"),
        ("model: {target: builtins.dict}", "torch.nn.Module"),
        ("model: {target: torch.nn.PReLU}", "called as network"),
        ("model: {target: !!python/name:os.getcwd }", "line 1"),
        ("model: own", "network of your own"),
        ("schedule: own", "schedule of your own"),
        ("steps: true", "steps = 'true'"),
        ("steps: -1", "greater than 0"),
        ("lr: 0,001", "lr = '0,001'"),
        ("lr: nan", "finite"),
        ("lr:", "lr = None"),
        ("steps: 1\nseconds: 1", "not both"),
        ("lr: 1\nlr: 2", "line 2: lr is set twice"),
        ("lr: [1, 2]", "single value"),
        ("lr = 1", "name: value"),
        ("lr: 'open", "not valid YAML"),
        ("schedule: cos", "choose from linear"),
        ("schedule: zero-snr\ntarget: noise", "v-prediction"),
        ("batch_size: 2\naccumulate: 3", "parts"),
    ],
)
def test_mistakes_are_refused_by_name(from_file, text, message):
    with pytest.raises(ValueError, match=message):
        from_file(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/my_code.py").write_text(MINE)
    (tmp_path / "mine/config.yaml").write_text(CONFIG)
    yield
    sys.modules.pop("my_code", None)


def test_a_file_can_name_a_model_and_data_but_the_run_never_does(gentools, project):
    status, out, _ = gentools("train --config mine/config.yaml")
    assert status == 0 and "12 points of shape (2,), 3 classes" in out and "27 parameters" in out
    assert "my_code" not in Path("run/config.json").read_text()

    del sys.modules["my_code"]
    config = json.loads(Path("run/config.json").read_text())
    config["network"] |= {"target": "my_code.Net", "params": {"width": 5, "gain": 1}}
    Path("run/config.json").write_text(json.dumps(config))
    assert "--config" in gentools("sample run --out a.npz").err
    assert "my_code" not in sys.modules

    assert gentools("sample run --n 5 --out a.npz --config mine/config.yaml").status == 0
    assert len(load_data("a.npz")) == 5


def test_resuming_with_another_network_is_refused(gentools, project):
    Path("mine/config.yaml").write_text(CONFIG.replace(CONFIG.split("\n")[1], "data: moons"))
    assert gentools("train --config mine/config.yaml").status == 0
    Path("mine/config.yaml").write_text(Path("mine/config.yaml").read_text().replace("5,", "6,"))
    assert "another network: size mismatch" in gentools("train --config mine/config.yaml").err


def test_a_file_can_name_a_diffusers_scheduler_and_any_flag(gentools):
    schedule = "{target: diffusers.DDPMScheduler, params: {prediction_type: sample}}"
    Path("c.yaml").write_text(f"data: mnist-5k\nsize: 4\nchannels: 1\nschedule: {schedule}")
    assert gentools("train --config c.yaml --out run --steps 1 --channels 3").status == 0
    config = json.loads(Path("run/config.json").read_text())
    assert (config["shape"], config["settings"]["target"]) == ([3, 4, 4], "x0")
    assert config["betas"][-1] == pytest.approx(0.02, abs=1e-6)
