"""What happens inside the process that runs one answer."""

import os
import sys
from multiprocessing.connection import Connection
from typing import Any, NamedTuple
from unittest.mock import Mock

import torch

from gentools.course.exercise import Verdict
from gentools.grading.rubric import exercises_with

LONGEST_MESSAGE, LARGEST_FILE = 400, 50 * 2**20


class Attempt(NamedTuple):
    name: str
    code: tuple[str, ...]  # statements, ending with the answer
    own_exercises: str | None
    seed: int


def run_attempt(attempt: Attempt, scratch: str, pipe: Connection) -> None:
    """Send None when the student's time starts, and then the verdict."""
    exercise = exercises_with(attempt.own_exercises)[attempt.name]
    _confine(scratch)
    pipe.send(None)

    # What a notebook has without the student's asking.
    names: dict[str, Any] = {"torch": torch, "nn": torch.nn, "display": print, "get_ipython": Mock}
    names["__name__"], failure = "__main__", ""
    for code in attempt.code:
        try:
            exec(code, names)
        except (Exception, SystemExit) as error:  # it matters only if the answer then fails
            line = code.splitlines()[0]
            failure = failure or f" Before that, `{line}` raised {type(error).__name__}: {error}"
    try:
        if attempt.name in names:
            right, message = exercise.judge(names[attempt.name], attempt.seed)
        else:
            right, message = False, "The function could not be defined."
    except SystemExit:
        right, message = False, "Your function calls exit()."
    except Exception as error:  # a result so odd that it cannot be compared
        right, message = False, f"The result could not be checked: {type(error).__name__}: {error}"
    pipe.send(Verdict(right, message if right else (message + failure)[:LONGEST_MESSAGE]))


def _confine(scratch: str) -> None:
    """Against accidents only. Code that means harm can undo all of this."""
    os.chdir(scratch)
    os.environ.update(
        GENTOOLS_OFFLINE="1", HF_HUB_OFFLINE="1", MPLBACKEND="agg", OMP_NUM_THREADS="1"
    )
    torch.set_num_threads(1)
    nowhere = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115, PTH123
    sys.stdout = sys.stderr = nowhere
    for descriptor in (1, 2):
        os.dup2(nowhere.fileno(), descriptor)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
