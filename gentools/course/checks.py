"""The calls that a learner makes. Each knows an exercise by the name of its function."""

import inspect
from collections import Counter
from collections.abc import Iterable

from gentools._arguments import choose
from gentools.course.exercise import Answer, Exercise
from gentools.course.lessons import EXERCISES

_hints_given: Counter[str] = Counter()
_known = dict(EXERCISES)


def add_exercises(exercises: Iterable[Exercise]) -> None:
    """Let `check` and `hint` know these exercises of your own too."""
    _known.update({each.name: each for each in exercises})


def check(answer: Answer) -> None:
    """Say whether `answer` is right, and if it is a known mistake, which."""
    name = _name(answer)
    right, message = choose("exercise", name, _known).judge(answer)
    print(f"✓ {name}: {message}" if right else f"✗ {name}: {message}\n  For help: hint({name})")


def require(answer: Answer, seed: int = 0) -> None:
    """The same check as a test, which fails unless `answer` is right. nbgrader needs that."""
    right, message = choose("exercise", _name(answer), _known).judge(answer, seed)
    if not right:
        raise AssertionError(message)


def hint(answer: Answer) -> None:
    """Print the next hint, and when the hints run out, the solution."""
    name = _name(answer)
    exercise = choose("exercise", name, _known)
    given, total = _hints_given[name], len(exercise.hints)
    _hints_given[name] += 1
    if given < total:
        print(f"Hint {given + 1} of {total}: {exercise.hints[given]}")
    else:
        print(f"A solution:\n\n{inspect.getsource(exercise.solution)}")


def _name(answer: Answer) -> str:
    if not inspect.isfunction(answer):
        raise ValueError("pass the function itself, without quotes or brackets: check(add_noise)")
    return answer.__name__
