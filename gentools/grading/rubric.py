"""The rubric: which exercises count, for how many points, and on which inputs."""

import runpy
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, Field, ValidationError

from gentools._arguments import choose
from gentools._files import atomic_write
from gentools.course import Exercise
from gentools.course.lessons import EXERCISES
from gentools.training.settings import first_problem

FORMAT = 1
Points = dict[str, Annotated[float, Field(ge=0, le=10_000)]]
PREFACE = """\
# The points for each exercise. Change them as you like, or delete an exercise or a lab.
# The seed chooses the inputs that answers are marked on, so keep this file from students.
"""


class Rubric(BaseModel, frozen=True, extra="forbid"):
    format: int
    seed: int = Field(ge=1, lt=2**30)  # 0 gives the inputs that students see
    exercises: str | None = None  # a file of the instructor's own, beside the rubric
    labs: dict[str, Annotated[Points, Field(min_length=1)]] = Field(min_length=1)

    @classmethod
    def read(cls, path: Path) -> Self:
        """With `exercises` made into a full path."""
        try:
            stored = yaml.load(path.read_bytes(), _Loader)
            if isinstance(stored, dict) and str(stored.get("format", FORMAT)) != str(FORMAT):
                raise ValueError(f"it is of format {stored['format']}; upgrade gentools")
            rubric = cls.model_validate(stored)
            if rubric.exercises is not None:
                own = str((path.parent / rubric.exercises).resolve())
                rubric = rubric.model_copy(update={"exercises": own})
            for name in rubric.points:
                choose("exercise", name, exercises_with(rubric.exercises))
        except ValidationError as error:
            raise ValueError(f"{path}: {first_problem(error)}") from None
        except (ValueError, yaml.YAMLError) as error:
            raise ValueError(f"{path}: {' '.join(str(error).split())}") from None
        return rubric

    def write(self, path: Path) -> None:
        text = yaml.safe_dump(self.model_dump(exclude_none=True), sort_keys=False)
        atomic_write(path, (PREFACE + text).encode())

    @property
    def points(self) -> dict[str, float]:
        return {name: points for lab in self.labs.values() for name, points in lab.items()}

    def only(self, labs: list[str]) -> Self:
        return self.model_copy(update={"labs": {lab: self.labs[lab] for lab in labs}})


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for pydantic to read, and refuses a name given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]} is listed twice")
        return super().construct_mapping(node, deep)


@cache
def exercises_with(own: str | None) -> dict[str, Exercise]:
    """The course's exercises, and those in the list `EXERCISES` of the instructor's file."""
    if own is None:
        return EXERCISES
    try:
        listed = runpy.run_path(own).get("EXERCISES")
    except Exception as error:  # the instructor's code, which may raise anything
        raise ValueError(f"{Path(own).name} failed: {type(error).__name__}: {error}") from error
    if not isinstance(listed, list | tuple) or not all(isinstance(x, Exercise) for x in listed):
        raise ValueError(f"{Path(own).name} should set EXERCISES to a list of Exercise")
    if taken := [each.name for each in listed if each.name in EXERCISES]:
        raise ValueError(f"the course already has an exercise called {taken[0]}; rename yours")
    return EXERCISES | {each.name: each for each in listed}
