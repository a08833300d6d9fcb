import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gentools.data import load_data, to_float
from gentools.evaluation import read_digits


def settings(run):
    return json.loads(Path(run, "config.json").read_text())["settings"]


def steps_taken(run):
    return len(Path(run, "metrics.csv").read_text().splitlines()) - 1


@pytest.mark.slow
def test_train_resumes_and_its_run_can_be_sampled(gentools, tiny_npz):
    train = "train --data tiny.npz --out run --batch-size 4 --steps"
    assert gentools(f"{train} 3").status == 0
    assert "has used its budget" in gentools(f"{train} 3").out
    assert "from step 3" in gentools(f"{train} 5").out
    assert steps_taken("run") == 5
    assert Path("run/loss.png").is_file() and Path("run/samples/step-00000005.png").is_file()

    assert gentools("sample run --n 12 --out new.npz").status == 0
    new = np.load("new.npz")
    assert (new["arr_0"].shape, new["arr_0"].dtype) == ((12, 8, 8, 1), np.uint8)
    assert new["arr_1"].tolist() == [*range(10), 0, 1]


def test_flags_override_the_file_which_overrides_the_defaults(gentools, tiny_npz):
    Path("mine.yaml").write_text("lr: 1e-3\nseconds: 500\nbatch_size: 2\nschedule: flow\n")
    gentools("train --data tiny.npz --out run --config mine.yaml --steps 1 --batch-size 3")
    wanted = {"lr": 0.001, "seconds": None, "steps": 1, "batch_size": 3, "target": "flow"}
    assert settings("run").items() >= wanted.items()


def test_a_schedule_with_few_timesteps_samples_without_being_told(gentools, tiny_npz):
    Path("mine.yaml").write_text("timesteps: 8")
    assert gentools("train --data tiny.npz --out run --config mine.yaml --steps 1").status == 0
    assert gentools("sample run --n 2 --out a.png").status == 0


@pytest.mark.parametrize("shape", [(6, 9, 5, 3), (6, 5, 9), (6, 2), (6, 5)])
@pytest.mark.slow
def test_defaults_follow_from_the_shape_of_unlabelled_data(gentools, shape):
    items = np.random.default_rng(0).uniform(0, 255, shape)
    np.savez("mine.npz", items if len(shape) == 2 else items.astype(np.uint8))
    assert gentools("train --data mine.npz --out run --steps 2").status == 0
    assert gentools("sample run --n 3 --out new.npz").status == 0
    new = load_data("new.npz")
    assert (len(new), new.shape, new.labels) == (3, load_data("mine.npz").shape, None)


def test_every_kind_of_output_holds_the_same_samples(gentools):
    for out in ("a.npz", "a.png", "a.gif", "folder"):
        line = f"sample pretrained-digits --n 4 --label 7 --guidance 2 --out {out}"
        assert gentools(line).status == 0
    arrays = load_data("a.npz").items
    assert read_digits(to_float(arrays)).tolist() == [7] * 4

    last = arrays[3, 0].numpy()
    film = Image.open("a.gif")
    film.seek(film.n_frames - 1)
    assert np.array_equal(Image.open("folder/000003.png"), last)
    assert np.array_equal(np.array(Image.open("a.png"))[-28:, -28:], last)
    assert np.array_equal(np.array(film.convert("L"))[-28:, -28:], last)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.extended
def test_ctrl_c_keeps_the_steps_taken(gentools, tiny_npz):
    line = "train --data tiny.npz --out run --steps 1000000 --batch-size 2"
    with subprocess.Popen(
        [sys.executable, "-m", "gentools", *line.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(text for text in process.stdout if "loss" in text)
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in err
    assert steps_taken("run") > 0
    assert gentools("sample run --n 1 --out a.png").status == 0


@pytest.mark.slow
def test_own_photos_from_data_to_eval(gentools, digits, quick_classifier):
    for i, name in enumerate(["zero", "één"] * 8):
        Path("photos", name).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(digits.items[10 * i + i % 2, 0].numpy())
        picture.resize((30 + i, 40)).convert("RGB").save(f"photos/{name}/{i}.JPG")

    _, out, err = gentools("data photos --out photos.npz")
    assert "16 pictures of shape (3, 37, 37), 2 classes" in out and "8  één" in out
    assert "several sizes" in err and len(load_data("photos.npz")) == 16

    assert gentools("train --data photos --size 8 --channels 1 --out run --steps 1").status == 0
    assert gentools("sample run --label één --n 2 --out a.npz").status == 0
    assert load_data("a.npz").labels.tolist() == [1, 1]
    status, out, _ = gentools("eval run --data photos --n 8 --steps 2")
    assert status == 0 and "at (1, 8, 8), in classifier features" in out and "FID" not in out


def test_a_name_that_the_console_cannot_show_stops_nothing(gentools, tiny_npz, monkeypatch):
    tiny_npz.rename("数字.npz")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
        assert gentools("train --data 数字.npz --out run --steps 1").status == 0
    assert steps_taken("run") == 1


@pytest.mark.filterwarnings("ignore:.*cannot fix")
@pytest.mark.slow
def test_fine_tuning_with_previews_scores_and_a_plot(gentools, tiny_npz, quick_classifier):
    Path("c.yaml").write_text("score-every: 8\ncompile: no\nfreeze: stem\n")
    flags = "--init pretrained-digits --steps 8 --preview-every 5 --batch-size 4 --config c.yaml"
    status, out, _ = gentools(f"train --data {tiny_npz} --out run {flags}")
    assert status == 0 and "frozen" in out and out.count("Expected time") == 1
    assert len(list(Path("run/samples").iterdir())) == 2
    assert Path("run/scores.csv").read_text().splitlines()[1].startswith("8,")
    assert gentools("plot run").status == 0 and Path("run/curves.png").is_file()
    assert "not a gentools run" in gentools("plot run elsewhere").err
