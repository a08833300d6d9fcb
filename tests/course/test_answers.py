"""Every check against the answers in `answers/`, which has one file for each lab.

`NAME__right_HOW` is a right answer to the exercise NAME, and so is a plain `NAME`.
`NAME__wrong_HOW` is a wrong one.
"""

import re
from pathlib import Path

import pytest

from gentools.course.catalogue import EXERCISES, WARM_UPS, find_labs

SEEDS = 0, 1, 987_654  # the learner's, and two that a rubric might have


def answer_names(lab):
    """The answers that the lab's file defines, found without running it."""
    path = Path(__file__).with_name("answers") / f"{lab.name}.py"
    text = path.read_text(encoding="utf-8") if path.is_file() else ""
    names = re.findall(r"^(?:def |class )?(\w+)(?:\(|:| =)", text, re.MULTILINE)
    return [name for name in names if name.partition("__")[0] in EXERCISES]


def is_wrong(name):
    return name.partition("__")[2].startswith("wrong")


ANSWERS = [pytest.param(lab, name, id=name) for lab in find_labs() for name in answer_names(lab)]


@pytest.mark.parametrize("lab", find_labs(), ids=lambda lab: lab.name)
def test_each_exercise_has_several_right_and_wrong_answers(lab):
    names = answer_names(lab)
    assert len(names) == len(set(names))
    for exercise in (name for name, its_lab in EXERCISES.index().items() if its_lab == lab):
        wrong = [is_wrong(name) for name in names if name.partition("__")[0] == exercise]
        enough = 3 if exercise in WARM_UPS else 2
        assert wrong.count(True) >= enough and wrong.count(False) >= enough, exercise


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("lab", "name"), ANSWERS)
def test_the_verdict_is_true_whatever_the_seed(lab, name, answers_to, request):
    answers = answers_to(lab)
    if name in answers.get("MISJUDGED", {}):
        # Not strict, so that a better check never fails this test.
        request.applymarker(pytest.mark.xfail(reason=answers["MISJUDGED"][name], strict=False))
    exercise = EXERCISES[name.partition("__")[0]]
    verdicts = [exercise.judge(answers[name], seed) for seed in SEEDS]
    assert [verdict.right for verdict in verdicts] == [not is_wrong(name)] * len(SEEDS), verdicts
