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
from gentools_classroom.rubric import exercises_with, load_exercise_file

LONGEST_MESSAGE = 1500  # Characters of feedback.
LARGEST_FILE = 50 * 2**20  # Bytes that an answer may write to one file.

# The process announces each stage, because their time limits differ.
SETTING_UP = "setting up"
ANSWERING = "answering"


class Attempt(NamedTuple):
    """All that is needed to run one answer. Equal attempts get equal marks, and are run once.

    Attributes:
        name: The name of the exercise.
        exercise_file: The instructor's file of exercises, if this lab uses one.
        seed: The rubric's seed, which chooses the inputs.
        code: The statements of the answer's slice. If it is None, the solution is run instead.
        modules: The path and the content of each of the student's .py files that it imports.
        needs_training: Whether a statement was left out of `code` because it trains a model.
    """

    name: str
    exercise_file: str | None
    seed: int
    code: tuple[str, ...] | None = None
    modules: tuple[tuple[str, bytes], ...] = ()
    needs_training: bool = False

    @property
    def of_solution(self) -> "Attempt":
        """The attempt that runs the solution to the same exercise, on the same inputs."""
        return Attempt(self.name, self.exercise_file, self.seed)

    @property
    def exercise(self) -> Exercise:
        """The exercise. The first look-up loads its lab."""
        return exercises_with(self.exercise_file)[self.name]


class _SetUpProblem(NamedTuple):
    """Something that went wrong before the answer was called. It matters only if that fails."""

    message: str
    is_markers_fault: bool  # For example, a library that the student has is not installed here.


def run_attempt(attempt: Attempt, scratch: str, pipe: Connection) -> None:
    """Mark one answer in the folder `scratch`. Send each stage as it starts, and then the mark."""
    exercise = attempt.exercise
    _isolate(scratch)
    exercise.prepare(attempt.seed)

    pipe.send(SETTING_UP)
    _provide_modules(attempt)
    names = _new_notebook_namespace()
    problem = _run_statements(attempt, names)

    pipe.send(ANSWERING)
    answer = exercise.solution if attempt.code is None else names.get(attempt.name)
    if attempt.code is not None and _is_the_solution(answer, exercise):
        mark = Mark(0, "This is the package's own solution.", attempted=False)
    elif not callable(answer):
        mark = Mark(0, f"`{attempt.name}` is not a function here.", attempted=problem is not None)
    else:
        mark = _mark(exercise, answer, attempt.seed, names)

    if problem is not None and (answer is None or "NameError" in mark.message):
        mark = mark._replace(
            message=f"{mark.message} {problem.message}",
            judged=mark.judged and not problem.is_markers_fault,
        )
    pipe.send(mark._replace(message=mark.message[:LONGEST_MESSAGE]))


def _is_the_solution(answer: object, exercise: Exercise) -> bool:
    """Return whether the student only gave a name to something from the solution's module."""
    return getattr(answer, "__module__", None) == exercise.solution.__module__


def _mark(exercise: Exercise, answer: Any, seed: int, names: dict[str, Any]) -> Mark:
    try:
        return exercise.mark(answer, seed, names)
    except Exception as error:  # The answer returned something that cannot even be compared.
        message = f"Its result is unreadable: {type(error).__name__}: {error}"
        return Mark(0, message, judged=False)


def _provide_modules(attempt: Attempt) -> None:
    """Let the student's code import their own modules, and the instructor's file of exercises."""
    for path, source in attempt.modules:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(source)
    sys.path.insert(0, str(Path.cwd()))

    if attempt.exercise_file is not None:
        module = load_exercise_file(attempt.exercise_file)
        add_exercises(module.EXERCISES)
        sys.modules.setdefault(module.__name__, module)


def _new_notebook_namespace() -> dict[str, Any]:
    """Return the globals of a new `__main__`, with the names that notebooks take for granted."""
    notebook = ModuleType("__main__")
    sys.modules["__main__"] = notebook
    names = vars(notebook)
    names.update(torch=torch, nn=torch.nn, display=print, get_ipython=Mock)
    return names


def _run_statements(attempt: Attempt, names: dict[str, Any]) -> _SetUpProblem | None:
    """Run every statement, even after an error. Return the problem that matters most."""
    problems = []
    if attempt.needs_training:
        message = "It needs a model that the notebook trains, and marking never does."
        problems.append(_SetUpProblem(message, is_markers_fault=True))

    compile_statement = codeop.Compile()  # Unlike `compile`, it remembers `__future__` imports.
    for number, code in enumerate(attempt.code or ()):
        file_name = f"<statement {number}>"
        # With this, feedback can quote the line that failed.
        linecache.cache[file_name] = (len(code), None, code.splitlines(keepends=True), file_name)
        try:
            exec(compile_statement(f"{code}\n", file_name, "exec"), names)
        except (Exception, SystemExit) as error:
            first_line = code.partition("\n")[0]
            message = f"Before that, `{first_line}` raised {type(error).__name__}: {error}"
            problems.append(_SetUpProblem(message, isinstance(error, ImportError | OSError)))

    markers_faults = [problem for problem in problems if problem.is_markers_fault]
    return next(iter(markers_faults or problems), None)


def _isolate(scratch: str) -> None:
    """Protect the instructor from accidents. Code that is meant to do harm can undo all of this."""
    os.chdir(scratch)
    os.environ.update(
        GENTOOLS_OFFLINE="1", HF_HUB_OFFLINE="1", MPLBACKEND="agg", OMP_NUM_THREADS="1"
    )
    torch.set_num_threads(1)

    nowhere = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    sys.stdout = sys.stderr = nowhere
    for descriptor in (1, 2):  # Compiled code writes to these directly.
        os.dup2(nowhere.fileno(), descriptor)

    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
