import math

import pytest
import torch

from gentools.course import by_profile, check, checks, hint
from gentools.course.checks import EXERCISES

RIGHT = [
    ("add_noise", lambda x0, eps, a: a * x0 + math.sqrt(1 - a * a) * eps),
    ("add_noise", lambda x0, eps, a: x0.mul_(a).add_(eps * a.acos().sin())),
    ("add_noise", lambda x0, eps, a: (a * x0 + torch.sqrt((1 - a) * (1 + a)) * eps).double()),
    ("clean_from_v", lambda x, v, a, s: (x - s * (s * x + a * v)) / a),
    ("clean_from_v", lambda x, v, a, s: (a * x - s * v) / (a**2 + s**2)),
    ("guide", lambda c, u, w: w * c + (1 - w) * u),
    ("guide", lambda c, u, w: torch.lerp(u, c, w)),
]
WRONG = [
    ("add_noise", lambda x0, eps, a: x0 * a + eps - eps * a * a, "variance"),
    ("add_noise", lambda x0, eps, a: eps.lerp(x0, a), "squares"),
    ("add_noise", lambda x0, eps, a: a.sqrt() * x0 + (1 - a).sqrt() * eps, "alpha-bar"),
    ("add_noise", lambda x0, eps, a: a * x0 + torch.randn_like(x0), "random"),
    ("add_noise", lambda x0, eps, a: x0 * math.nan, "numbers are not"),
    ("clean_from_v", lambda x, v, a, s: x / a - v * s / a, "predicts v"),
    ("clean_from_v", lambda x, v, a, s: v * a + x * s, "is the noise"),
    ("guide", lambda c, u, w: (1 + w) * c - w * u, "1 too far"),
    ("guide", lambda c, u, w: None, "`return` missing"),
    ("guide", lambda c, u, w: c.mean(), "shape"),
    ("guide", lambda c, u, w: c.tolist(), "returns list"),
    ("guide", lambda c, u: c, "TypeError"),
]


@pytest.mark.parametrize(("name", "answer"), RIGHT)
def test_other_ways_to_write_the_answer_are_accepted(name, answer):
    assert EXERCISES[name].judge(answer).right


@pytest.mark.parametrize(("name", "answer", "cause"), WRONG)
def test_wrong_answers_are_told_why(name, answer, cause):
    right, message = EXERCISES[name].judge(answer)
    assert not right and cause in message


@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_each_listed_mistake_is_told_apart_from_the_others(exercise):
    assert len(exercise.mistakes) >= 3
    for explanation, mistake in exercise.mistakes.items():
        assert exercise.judge(mistake) == (False, explanation)


def test_an_unfinished_answer_gets_a_note_then_hints_then_the_solution(capsys, monkeypatch):
    def guide(with_label, without_label, scale):
        raise NotImplementedError

    monkeypatch.setattr(checks, "_hints_given", checks.Counter())
    check(guide)
    assert "Not written yet" in capsys.readouterr().out
    for expected in ("Hint 1 of 2", "Hint 2 of 2", "def guide"):
        hint(guide)
        assert expected in capsys.readouterr().out


def test_checking_a_result_instead_of_a_function_is_explained():
    with pytest.raises(ValueError, match="function itself"):
        check(torch.zeros(1))


def test_the_profile_comes_from_the_variable_or_else_the_hardware(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    for name, expected in [("", 3), ("ci", 1), ("laptop", 2)]:
        monkeypatch.setenv("GENTOOLS_PROFILE", name)
        assert by_profile(ci=1, laptop=2, gpu=3) == expected
    monkeypatch.setenv("GENTOOLS_PROFILE", "fast")
    with pytest.raises(ValueError, match="ci, laptop, gpu"):
        by_profile(ci=1, laptop=2, gpu=3)
