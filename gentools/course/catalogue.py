"""Find the course's labs, and load the exercises of one lab when they are first needed.

A lab is a solved notebook, `NAME.ipynb`, that has a checks file, `checks/NAME.py`. Both are read
from the package's own folder of notebooks, and never from the learner's copy.
"""

import ast
import inspect
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gentools._places import NOTEBOOKS
from gentools.course.exercise import Exercise
from gentools.course.solutions import run_as_module, solution_names
from gentools.course.statements import needed_statements, split_statements


class Lab(NamedTuple):
    """A solved notebook and its checks file."""

    notebook: Path

    @property
    def name(self) -> str:
        return self.notebook.stem

    @property
    def checks_file(self) -> Path:
        return self.notebook.parent / "checks" / f"{self.name}.py"

    def exercises(self) -> dict[str, Exercise]:
        """Return the lab's exercises by name. They are loaded again if either file has changed."""
        files = self.notebook.stat(), self.checks_file.stat()
        return _load(self, tuple((file.st_mtime_ns, file.st_size) for file in files))

    def warm_up_names(self) -> list[str]:
        """Return the list `WARM_UPS` of the checks file, without executing the file."""
        for node in ast.parse(self.checks_file.read_bytes()).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "WARM_UPS":
                return list(ast.literal_eval(node.value))
        return []


def find_labs(folder: Path = NOTEBOOKS) -> list[Lab]:
    """Return the labs in `folder`, in the order of their names."""
    labs = (Lab(notebook) for notebook in sorted(folder.glob("*.ipynb")))
    return [lab for lab in labs if lab.checks_file.is_file()]


class Catalogue(Mapping[str, Exercise]):
    """Exercises by name. Looking one up loads its lab; `in`, `len` and iteration load none.

    `index` returns the lab of each exercise. It is called once, when it is first needed.
    """

    def __init__(self, index: Callable[[], Mapping[str, Lab]]) -> None:
        self.index = cache(index)

    def __getitem__(self, name: str) -> Exercise:
        return self.index()[name].exercises()[name]

    def __contains__(self, name: object) -> bool:
        return name in self.index()

    def __iter__(self) -> Iterator[str]:
        return iter(self.index())

    def __len__(self) -> int:
        return len(self.index())

    def __or__(self, others: Mapping[str, Exercise]) -> ChainMap[str, Exercise]:
        """Return these exercises and `others`, which win a shared name. No lab is loaded."""
        # A ChainMap writes only to its first mapping, so the second may be read-only.
        return ChainMap(dict(others), self)  # type: ignore[arg-type]


def index_of(labs: Collection[Lab]) -> dict[str, Lab]:
    """Return the lab of each exercise. `check` knows only its name, so that must be unique."""
    index: dict[str, Lab] = {}
    for lab in labs:
        for name in solution_names(lab.notebook):
            if name in index:
                raise ValueError(
                    f"two exercises are called {name}, in {index[name].name} and in {lab.name}"
                )
            index[name] = lab
    return index


def _index_of_warm_ups() -> dict[str, Lab]:
    return {name: lab for lab in find_labs() for name in lab.warm_up_names()}


def _index_of_builds() -> dict[str, Lab]:
    return {name: lab for name, lab in EXERCISES.index().items() if name not in WARM_UPS}


EXERCISES = Catalogue(lambda: index_of(find_labs()))
WARM_UPS = Catalogue(_index_of_warm_ups)  # one formula each
BUILDS = Catalogue(_index_of_builds)  # the longer exercises, and the faults to find


@cache
def _load(lab: Lab, file_versions: object) -> dict[str, Exercise]:
    """Execute the lab's checks file. `file_versions` serves only as a key of the cache."""
    path = lab.checks_file
    try:
        module = run_as_module(f"checks_{lab.name}", path.read_text(encoding="utf-8"), str(path))
        listed = {exercise.name: exercise for exercise in module.EXERCISES}
    except Exception as error:  # an instructor's code, which may raise anything
        raise ValueError(f"{path} failed: {type(error).__name__}: {error}") from error

    names = solution_names(lab.notebook)
    if unchecked := [name for name in names if name not in listed]:
        raise ValueError(f"{path} has no Exercise for {', '.join(unchecked)}")
    mentioned = [*listed, *getattr(module, "WARM_UPS", [])]
    if unsolved := [name for name in mentioned if name not in names]:
        raise ValueError(f"{lab.notebook} has no solution for {', '.join(unsolved)}")

    exercises: dict[str, Exercise] = {}
    for name in names:
        exercise = listed[name]
        _require_same_arguments(exercise, path)
        called = [exercises[each] for each in _names_needed_by(exercise) if each in exercises]
        exercises[name] = replace(exercise, uses=[*exercise.uses, *called])
    return exercises


def _names_needed_by(exercise: Exercise) -> list[str]:
    """Return the global names that the solution uses, directly or through other functions."""
    module_lines, _ = inspect.findsource(exercise.solution)
    needed = needed_statements([exercise.name], split_statements("".join(module_lines)))
    return [name for statement in needed for name in statement.defines]


def _require_same_arguments(exercise: Exercise, path: Path) -> None:
    """Refuse a known mistake that cannot be called with the arguments of its solution."""
    wanted = inspect.signature(exercise.solution).parameters.values()
    positional = [each for each in wanted if each.kind is each.POSITIONAL_OR_KEYWORD]
    for explanation, mistake in exercise.mistakes.items():
        try:
            inspect.signature(mistake).bind(*positional)
        except TypeError as error:
            raise ValueError(
                f"{path}: the known mistake {explanation!r} no longer fits {exercise.name}: {error}"
            ) from None
