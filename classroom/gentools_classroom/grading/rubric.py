"""The rubric: which exercises count, for how many points, and on which inputs."""

import re
import runpy
from collections import Counter
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, NamedTuple, Self

import yaml
from pydantic import BaseModel, Field, ValidationError

from gentools._arguments import choose
from gentools._files import atomic_write
from gentools.course import Exercise
from gentools.course.catalogue import EXERCISES
from gentools.training.settings import first_problem
from gentools_classroom.questions import is_question

FORMAT = 2
Points = dict[str, Annotated[float, Field(ge=0, le=10_000)]]
PREFACE = """\
# The points for each exercise and written question. Change them, or delete a line or a lab.
# The seed chooses the inputs that answers are marked on, so keep this file from students.
"""


class Item(NamedTuple):
    """An exercise or a written question of one lab."""

    lab: str
    name: str
    points: float
    title: str  # its name, after its lab's if another lab has that name too


class Rubric(BaseModel, frozen=True, extra="forbid"):
    format: int
    seed: int = Field(ge=1, lt=2**30)  # 0 gives the inputs that students see
    exercises: str | None = None  # a file of the instructor's own, beside the rubric
    course_labs: list[str] = []  # in the others, an exercise in that file wins a shared name
    labs: dict[str, Annotated[Points, Field(min_length=1)]] = Field(min_length=1)

    @classmethod
    def read(cls, path: Path) -> Self:
        """With `exercises` made into a full path."""
        try:
            stored = yaml.load(path.read_bytes(), _Loader)
            if isinstance(stored, dict) and str(stored.get("format", 1)) not in ("1", "2"):
                raise ValueError(f"it is of format {stored['format']}; upgrade gentools")
            rubric = cls.model_validate(stored)
            if rubric.exercises is not None:
                own = str((path.parent / rubric.exercises).resolve())
                rubric = rubric.model_copy(update={"exercises": own})
            for lab, name, *_ in rubric.items:
                if not re.fullmatch(rf"{re.escape(lab)} question \d+", name):
                    choose("exercise", name, exercises_with(rubric.own_for(lab)))
        except ValidationError as error:
            raise ValueError(f"{path}: {first_problem(error)}") from None
        except RecursionError:
            raise ValueError(f"{path} is nested too deeply to be read") from None
        except (ValueError, yaml.YAMLError) as error:
            raise ValueError(f"{path}: {' '.join(str(error).split())}") from None
        return rubric

    def write(self, path: Path) -> None:
        text = yaml.safe_dump(self.model_dump(exclude_defaults=True), sort_keys=False)
        atomic_write(path, (PREFACE + text).encode())

    @property
    def items(self) -> list[Item]:
        uses = Counter(name for names in self.labs.values() for name in names)
        return [
            Item(lab, name, points, name if uses[name] == 1 else f"{lab} {name}")
            for lab, names in self.labs.items()
            for name, points in names.items()
        ]

    @property
    def marked(self) -> list[Item]:
        """Replies to a question that has no points are only gathered."""
        return [item for item in self.items if item.points or not is_question(item.name)]

    @property
    def total(self) -> float:
        return sum(item.points for item in self.items)

    def own_for(self, lab: str) -> str | None:
        return None if lab in self.course_labs else self.exercises

    def only(self, labs: list[str]) -> Self:
        return self.model_copy(update={"labs": {lab: self.labs[lab] for lab in labs}})


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for pydantic to read, and refuses a name given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]} is listed twice")
        return super().construct_mapping(node, deep)


def exercises_with(own: str | None) -> dict[str, Exercise]:
    """The course's exercises, and over them those in the list `EXERCISES` of the instructor's."""
    listed = own_module(own).EXERCISES if own else []
    return EXERCISES | {each.name: each for each in listed}


def own_module(path: str) -> ModuleType:
    return _run(Path(path), Path(path).read_bytes())


@cache
def _run(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(path.stem)
    try:
        vars(module).update(runpy.run_path(str(path), run_name=f"{path.stem}.py"))
    except Exception as error:  # the instructor's code, which may raise anything
        raise ValueError(f"{path.name} failed: {type(error).__name__}: {error}") from error
    listed = getattr(module, "EXERCISES", None)
    if not isinstance(listed, list | tuple) or not all(isinstance(x, Exercise) for x in listed):
        raise ValueError(f"{path.name} should set EXERCISES to a list of Exercise")
    module.__name__ = path.stem  # as notebooks import it
    return module
