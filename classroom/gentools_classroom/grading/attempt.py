"""What happens inside the process that runs one answer."""

import codeop
import linecache
import os
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import Mock

import torch

from gentools.course import Exercise, add_exercises
from gentools.course.exercise import Mark
from gentools_classroom.grading.rubric import exercises_with, own_module

LONGEST_MESSAGE, LARGEST_FILE = 1500, 50 * 2**20
SETTING_UP, ANSWERING = "setting up", "answering"


class Attempt(NamedTuple):
    name: str
    own_exercises: str | None
    seed: int
    code: tuple[str, ...] = ()  # the answer and its needs; with none, the solution is tried
    modules: tuple[tuple[str, bytes], ...] = ()  # the student's .py files
    trains: bool = False  # whether a statement was left out because it would

    @property
    def of_solution(self) -> "Attempt":
        return Attempt(self.name, self.own_exercises, self.seed)

    @property
    def exercise(self) -> Exercise:
        return exercises_with(self.own_exercises)[self.name]


def run_attempt(attempt: Attempt, scratch: str, pipe: Connection) -> None:
    """Send the name of each stage as it starts, and then the mark."""
    exercise = attempt.exercise
    _confine(scratch)
    exercise.prepare(attempt.seed)
    add_exercises(exercises_with(attempt.own_exercises).values())
    pipe.send(SETTING_UP)
    names, trouble, lacks = _set_up(attempt)
    pipe.send(ANSWERING)

    answer = names.get(attempt.name) if attempt.code else exercise.solution
    if attempt.code and getattr(answer, "__module__", None) == exercise.solution.__module__:
        mark = Mark(0, "This is the package's own solution.", attempted=False)
    elif not callable(answer):
        mark = Mark(0, f"`{attempt.name}` is not a function here.", attempted=bool(trouble))
    else:
        try:
            mark = exercise.mark(answer, attempt.seed, names)
        except Exception as error:  # a result so odd that it cannot be compared
            mark = Mark(
                0, f"Its result is unreadable: {type(error).__name__}: {error}", judged=False
            )
    if trouble and (answer is None or "NameError" in mark.message):
        mark = mark._replace(message=f"{mark.message} {trouble}", judged=mark.judged and not lacks)
    pipe.send(mark._replace(message=mark.message[:LONGEST_MESSAGE]))


def _set_up(attempt: Attempt) -> tuple[dict[str, Any], str, bool]:
    """The notebook's names, the first thing to go wrong, and whether this machine caused it."""
    for path, source in attempt.modules:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(source)
    sys.path.insert(0, str(Path.cwd()))
    if attempt.own_exercises:
        sys.modules.setdefault((own := own_module(attempt.own_exercises)).__name__, own)

    sys.modules["__main__"] = notebook = ModuleType("__main__")
    names = vars(notebook)
    names.update(torch=torch, nn=torch.nn, display=print, get_ipython=Mock)  # had without asking
    trouble = "It needs a model that the notebook trains, and marking never does." * attempt.trains
    lacks = attempt.trains
    compiled = codeop.Compile()  # which remembers imports from __future__
    for number, code in enumerate(attempt.code):
        cell = f"<statement {number}>"
        linecache.cache[cell] = len(code), None, code.splitlines(keepends=True), cell
        try:
            exec(compiled(f"{code}\n", cell, "exec"), names)
        except (Exception, SystemExit) as error:  # it matters only if the answer then fails
            said = f"Before that, `{code.splitlines()[0]}` raised {type(error).__name__}: {error}"
            if not lacks and isinstance(error, ImportError | OSError):
                trouble, lacks = said, True
            trouble = trouble or said
    return names, trouble, lacks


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
