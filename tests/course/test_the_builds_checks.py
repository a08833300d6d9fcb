"""Every build against its listed mistakes, and against answers written from the handouts alone."""

import runpy
from pathlib import Path

import pytest

from gentools.course import checks, hint, require
from gentools.course.catalogue import BUILDS
from gentools.course.mutations import mutations

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
FILES = sorted(Path(__file__).with_name("answers").glob("learners/*.py"))
ANSWERS = {
    name: answer
    for path in FILES
    for name, answer in runpy.run_path(str(path)).items()
    if name.partition("__")[0] in BUILDS
}
FORGIVEN = {
    "load_picture__wrong_truncated": "ways to resize differ by more than half a grey level",
    "PhotoSet__wrong_stores_floats": "it costs memory, and changes no result",
    "SmallUNet__wrong_time_without_waves": "the design is free, and it does hear the time",
    "fid_with_floor__wrong_single_precision": "the handout only advises double precision",
    "ring_all_reduce__wrong_not_to_the_next_worker": "the sums and the traffic are a ring's",
    "AdaLNBlock__wrong_words_first": "the two attentions work as well in either order",
}
REFUSED = {
    "parallel_step__right_like_ddp": "it keeps old gradients, which the handout warns of",
    "ControlBranch__right_bare_parameters": "the handout asks for nn.Conv2d",
}


def test_each_build_has_two_right_answers_and_two_wrong_ones():
    for name in BUILDS:
        kinds = [each.partition("__")[2][:5] for each in ANSWERS if each.startswith(f"{name}__")]
        assert name in ANSWERS and "right" in kinds and kinds.count("wrong") >= 2, name


@pytest.mark.parametrize("name", ANSWERS)
def test_the_verdict_is_true_for_the_learner_and_for_the_marker(name):
    exercise = BUILDS[name.partition("__")[0]]
    passes = name in FORGIVEN or ("__wrong" not in name and name not in REFUSED)
    verdicts = [exercise.judge(ANSWERS[name], seed) for seed in (0, 987_654)]
    assert {each.right for each in verdicts} == {passes}, verdicts


@pytest.mark.parametrize("name", BUILDS)
def test_each_listed_mistake_is_told_apart_from_the_others(name):
    for explanation, mistake in BUILDS[name].mistakes.items():
        for seed in (0, 987_654):
            right, message = BUILDS[name].judge(mistake, seed)
            assert not right and message.startswith(explanation)


@pytest.mark.parametrize("name", BUILDS)
def test_the_last_hint_can_be_pasted_below_the_earlier_answers(name, capsys, monkeypatch):
    monkeypatch.setattr(checks, "_hints_given", checks.Counter({name: 9}))
    hint(BUILDS[name].solution)
    names = {each.name: each.solution for each in BUILDS[name].earlier()}
    exec(capsys.readouterr().out.removeprefix("A solution:"), names)
    require(names[name])


def test_a_mutation_that_no_longer_fits_its_solution_is_an_error():
    with pytest.raises(ValueError, match="has no 'no such text'"):
        mutations(BUILDS["mended_start"].solution, {"": ("no such text", "")})
