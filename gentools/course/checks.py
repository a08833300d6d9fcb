"""The two calls that a learner makes. Both know an exercise by the name of its function."""

import inspect
from collections import Counter

from gentools._arguments import choose
from gentools.course.exercise import Answer
from gentools.course.lessons import EXERCISES

_hints_given: Counter[str] = Counter()


def check(answer: Answer) -> None:
    """Say whether `answer` is right, and if it is a known mistake, which."""
    name = _name(answer)
    right, message = choose("exercise", name, EXERCISES).judge(answer)
    print(f"✓ {name}: {message}" if right else f"✗ {name}: {message}\n  For help: hint({name})")


def hint(answer: Answer) -> None:
    """Print the next hint, and when the hints run out, the solution."""
    name = _name(answer)
    exercise = choose("exercise", name, EXERCISES)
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
