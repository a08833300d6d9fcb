"""The rubric says which exercises and questions count, for how many points, and on which inputs."""

import re
import runpy
from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, NamedTuple, Self

import yaml
from pydantic import BaseModel, Field, ValidationError

from gentools._arguments import choose
from gentools._options import first_problem
from gentools.course import Exercise
from gentools.course.catalogue import EXERCISES
from gentools_classroom.questions import is_question

FORMAT = 2
READABLE_FORMATS = ("1", "2")  # Format 2 only added optional fields and written questions.
PREFACE = """\
# The points for each exercise and written question. Change them, or delete a line or a lab.
# The seed chooses the inputs that answers are marked on, so keep this file from students.
"""

Points = dict[str, Annotated[float, Field(ge=0, le=10_000)]]


class Item(NamedTuple):
    """An exercise or a written question of one lab."""

    lab: str
    name: str
    points: float
    title: str  # The name. If two labs use that name, the name of the lab comes before it.

    @property
    def is_question(self) -> bool:
        """Whether this is a written question, which a person marks."""
        return is_question(self.name)


class Rubric(BaseModel, frozen=True, extra="forbid"):
    """The content of `rubric.yaml`.

    Attributes:
        format: The version of the file's format.
        seed: Chooses the inputs for marking. It is never 0, which is the seed that `check` uses.
        exercises: A Python file with the instructor's own exercises.
        course_labs: The labs that ignore that file. In all other labs, an exercise in the file
            replaces the course's exercise of the same name.
        labs: For each lab, the points of each exercise and question.
    """

    format: int
    seed: int = Field(ge=1, lt=2**30)
    exercises: str | None = None
    course_labs: list[str] = []
    labs: dict[str, Annotated[Points, Field(min_length=1)]] = Field(min_length=1)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and check a rubric. In the result, `exercises` is an absolute path."""
        try:
            stored = yaml.load(path.read_bytes(), _TextLoader)
            _require_readable_format(stored)
            rubric = cls.model_validate(stored)
            if rubric.exercises is not None:
                absolute = (path.parent / rubric.exercises).resolve()
                rubric = rubric.model_copy(update={"exercises": str(absolute)})
            rubric._require_known_names()
        except ValidationError as error:
            raise ValueError(f"{path}: {first_problem(error)}") from None
        except RecursionError:
            raise ValueError(f"{path} is nested too deeply to be read") from None
        except (ValueError, yaml.YAMLError) as error:
            one_line = " ".join(str(error).split())
            raise ValueError(f"{path}: {one_line}") from None
        return rubric

    def _require_known_names(self) -> None:
        for item in self.items:
            if not re.fullmatch(rf"{re.escape(item.lab)} question \d+", item.name):
                known = exercises_with(self.exercise_file_for(item.lab))
                # Only the names are passed, because looking an exercise up would load its lab.
                choose("exercise", item.name, dict.fromkeys(known))

    def text(self) -> str:
        """Return the rubric as YAML, below a comment that tells the instructor how to edit it."""
        return PREFACE + yaml.safe_dump(self.model_dump(exclude_defaults=True), sort_keys=False)

    @property
    def items(self) -> list[Item]:
        """Every exercise and question, in the order of the file."""
        uses = Counter(name for points in self.labs.values() for name in points)
        items = []
        for lab, points in self.labs.items():
            for name, worth in points.items():
                title = name if uses[name] == 1 else f"{lab} {name}"
                items.append(Item(lab, name, worth, title))
        return items

    @property
    def marked_items(self) -> list[Item]:
        """The items that get a mark. Replies to a question without points are only collected."""
        return [item for item in self.items if item.points or not item.is_question]

    @property
    def total(self) -> float:
        """The points for full marks."""
        return sum(item.points for item in self.items)

    def exercise_file_for(self, lab: str) -> str | None:
        """Return the instructor's file of exercises, or None if this lab does not use one."""
        return None if lab in self.course_labs else self.exercises

    def only(self, labs: list[str]) -> Self:
        """Return a rubric with only these labs."""
        return self.model_copy(update={"labs": {lab: self.labs[lab] for lab in labs}})


def _require_readable_format(stored: object) -> None:
    if not isinstance(stored, dict):
        raise ValueError("it is not a rubric, which has the entries format, seed and labs")
    if str(stored.get("format", FORMAT)) not in READABLE_FORMATS:
        raise ValueError(f"it is of format {stored['format']}; upgrade gentools")


class _TextLoader(yaml.BaseLoader):
    """A YAML loader that leaves every value as text for pydantic, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise ValueError(f"{key} is listed twice")
        return super().construct_mapping(node, deep)


def exercises_with(exercise_file: str | None) -> Mapping[str, Exercise]:
    """Return the course's exercises and the instructor's, by name. The instructor's come first.

    A lab of the course is loaded only when one of its exercises is looked up.
    """
    if exercise_file is None:
        return EXERCISES
    own = {exercise.name: exercise for exercise in load_exercise_file(exercise_file).EXERCISES}
    return EXERCISES | own


def load_exercise_file(path: str) -> ModuleType:
    """Run the instructor's file, and return it as a module that has a list `EXERCISES`.

    The file is run again only if its content has changed.
    """
    return _run_exercise_file(Path(path), Path(path).read_bytes())


@cache
def _run_exercise_file(path: Path, content: bytes) -> ModuleType:
    """Run the file at `path`. The argument `content` is only there as a key for the cache."""
    module = ModuleType(path.stem)
    try:
        vars(module).update(runpy.run_path(str(path), run_name=f"{path.stem}.py"))
    except Exception as error:  # This is the instructor's code, so it may raise anything.
        raise ValueError(f"{path.name} failed: {type(error).__name__}: {error}") from error
    module.__name__ = path.stem  # Notebooks import it under this name.

    listed = getattr(module, "EXERCISES", None)
    is_list = isinstance(listed, list | tuple)
    if not is_list or not all(isinstance(each, Exercise) for each in module.EXERCISES):
        raise ValueError(f"{path.name} should set EXERCISES to a list of Exercise")
    return module
