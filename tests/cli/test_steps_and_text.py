"""Distillation and masked diffusion from the command line."""

import json
import shutil
from itertools import islice
from pathlib import Path

import pytest
from torch.testing import assert_close

from gentools.data import load_data
from gentools.data.lines import from_lines
from gentools.training import Training, load_model

WORDS = ["Zoë", "Ada", "Bo", "李明"]


@pytest.fixture
def words(gentools):
    Path("words.txt").write_text("\n".join(WORDS), encoding="utf-8")


@pytest.mark.slow
def test_text_is_learned_written_and_scored(gentools, words):
    Path("two.txt").write_text("Bo\nAda")
    flags = "--steps 120 --batch-size 32 --validation two.txt --out run"
    assert "step-00000120.txt" in gentools(f"train --data words.txt {flags}").out
    assert gentools("sample run --n 40 --order confidence --out new.txt").status == 0
    lines = Path("new.txt").read_text(encoding="utf-8").splitlines()
    assert len(lines) == 40 and {*WORDS} <= {*lines}

    found = json.loads(gentools("eval new.txt --data words.txt --json").out)
    assert found["in_data"] == sum(line in WORDS for line in lines) / 40 > 0.9
    at_once = json.loads(gentools("eval run --data words.txt --steps 1 --n 200 --json").out)
    assert at_once["in_data"] < 0.3 and at_once["n"] == 200


def test_a_config_file_names_the_text_to_score_against(gentools, words):
    Path("new.txt").write_text("Bo\nBo\nAda\nAdo")
    Path("train.yaml").write_text("data: words.txt\nseconds: 120")
    found = json.loads(gentools("eval new.txt --config train.yaml --json").out)
    assert (found["in_data"], found["distinct"]) == (0.75, 0.75)


@pytest.mark.slow
def test_pictures_are_masked_and_a_student_outlives_its_teacher(
    gentools, tiny_npz, quick_classifier
):
    train = f"train --data {tiny_npz} --batch-size 4"
    assert gentools(f"{train} --steps 2 --out teacher").status == 0
    taught = "--batch-size 4 --steps 2 --objective distil --init teacher"
    assert gentools(f"train {taught} --out one").status == 0
    assert "the teacher generates" in gentools(f"train {taught} --size 12 --out larger").err
    assert gentools(f"{train} --steps 2 --objective masked --out bits").status == 0
    shutil.rmtree("teacher")
    assert gentools(f"{train} --steps 3 --out one").status == 0
    assert gentools(f"{train} --steps 1 --init one --out again").status == 0
    for run in ("one", "bits"):
        assert gentools(f"sample {run} --steps 1 --n 8 --out {run}.npz").status == 0
        assert gentools(f"eval {run} --data {tiny_npz} --n 5 --steps 2").status == 0
    assert load_data("bits.npz").items.unique().tolist() == [0, 255]
    assert "another objective" in gentools("export one --out folder").err


@pytest.mark.slow
def test_a_model_that_reads_captions_is_distilled():
    taught = {"objective": "distil", "init": "pretrained-emoji", "steps": 1, "batch_size": 2}
    list(training := Training(load_data("emoji"), **taught))
    fox, heart = (training.model.sample(1, prompt=text)[0] for text in ("fox", "red heart"))
    assert (fox - heart).abs().mean() > 0.1


@pytest.mark.parametrize("objective", ["distil", "masked"])
@pytest.mark.slow
def test_a_resumed_run_is_an_unbroken_one_and_batches_do_not_matter(
    tiny, tiny_teacher, tmp_path, objective
):
    data, init = (tiny, tiny_teacher) if objective == "distil" else (from_lines(WORDS), None)
    settings = {"objective": objective, "init": init, "steps": 4, "batch_size": 4}
    list(whole := Training(data, **settings))
    list(islice(Training(data, tmp_path, **settings), 2))
    assert [step.number for step in Training(data, tmp_path)] == [3, 4]
    model = load_model(tmp_path)
    assert_close(model.objective.state_dict(), whole.model.objective.state_dict(), atol=0, rtol=0)
    assert_close(*(model.sample(3, batch_size=size)[0] for size in (3, 2)), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("train --data moons --objective masked --out new", "for text and pictures"),
        ("train --data mnist-5k --model sequence-small --out new", "is for text"),
        ("train --data words.txt --size 8 --out new", "no size"),
        ("train --data words.txt --teacher-guidance 2 --out new", "does not use"),
        ("train --data words.txt --validation moons --out new", "validation needs text"),
        ("train --data absent.txt --out new", "absent.txt"),
        ("train --data other.txt --init run --out new", "another alphabet"),
        ("data words.txt --out new.npz", "neither packed nor drawn"),
        ("sample run --out new.png", "sequences go to .txt"),
        ("sample run --out words.txt", "would be replaced"),
        ("sample run --out new.txt --order upward", "unknown order"),
        ("sample run --out new.txt --steps 0", "steps must be"),
        ("sample pretrained-digits --out new.txt", "cannot write .txt"),
        ("sample pretrained-digits --out new.png --order random", "takes no order"),
        ("eval run --data mnist-5k", "FILE.txt"),
        ("eval pretrained-digits --data words.txt --n 2", "and not text"),
        ("eval other.txt --data words.txt --batch-size 2", "--batch-size is for drawing"),
        ("eval other.txt --data words.txt --reference 2", "--reference is for scoring pictures"),
        ("eval run --data words.txt --features dinov2", "--features is for scoring pictures"),
    ],
)
@pytest.mark.slow
def test_what_does_not_fit_is_refused_and_writes_nothing(
    gentools, words, tmp_path, snapshot, line, said
):
    list(Training(load_data("words.txt"), "run", steps=1, batch_size=2))
    Path("other.txt").write_text("\n".join(WORDS).upper(), encoding="utf-8")
    before = snapshot(tmp_path)
    outcome = gentools(line)
    assert outcome.status and said in outcome.err and snapshot(tmp_path) == before
