"""A lab is a solved notebook: one of the course's, or an instructor's own."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from gentools._places import NOTEBOOKS
from gentools.course.catalogue import EXERCISES
from gentools_classroom.grading.rubric import FORMAT, Rubric
from gentools_classroom.grading.statements import statements_in
from gentools_classroom.handouts import SOLUTION
from gentools_classroom.questions import ANSWER, Cell, questions_in, text_of

# What is left of our markers, and those of nbgrader and otter-grader.
SECRET = re.compile(
    r"(BEGIN|END) (SOLUTION|MARK SCHEME|HIDDEN TESTS)|(?i:(<!--|#)\s*(begin|end)[ _]solution)"
    r"|\*\*SOLUTION:?\*\*|# SOLUTION\b"
)


class Lab(NamedTuple):
    name: str
    solved: bytes
    exercises: dict[str, int]  # the cell of each
    points: dict[str, float]  # one each, but none for a question whose answer was only folded
    is_ours: bool

    @classmethod
    def read(cls, path: Path, known: Collection[str]) -> Self:
        solved = path.read_bytes()
        exercises: dict[str, int] = {}
        try:
            notebook = json.loads(solved)
            cells, questions = code_cells(notebook), questions_in(path.stem, notebook["cells"])
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is not a whole Jupyter notebook") from None
        for number, cell in enumerate(notebook["cells"]):
            _require_no_leak(cell, f"{path.name}, cell {number + 1}")
        for number, source in cells.items():
            if SOLUTION.search(source):
                defined = [n for s in statements_in(source) if s.kind != "import" for n in s.binds]
                if not (names := [name for name in defined if name in known]):
                    raise ValueError(
                        f"{path.name}, cell {number + 1}: no exercise has the name of this "
                        "function.\nFor exercises of your own, pass their file with --exercises."
                    )
                exercises |= dict.fromkeys(names, number)
        if not (exercises or any(questions.values())):
            raise ValueError(f"{path.name} has no # BEGIN SOLUTION; give the solved notebook")
        points = dict.fromkeys(exercises, 1.0) | {name: float(x) for name, x in questions.items()}
        return cls(path.stem, solved, exercises, points, path.resolve().parent == NOTEBOOKS)


def course_rubric() -> Rubric:
    labs = (Lab.read(path, EXERCISES) for path in find_notebooks(()))
    return Rubric(format=FORMAT, seed=1, labs={lab.name: lab.points for lab in labs})


def _require_no_leak(cell: Cell, where: str) -> None:
    is_code = cell["cell_type"] == "code"
    rest = (SOLUTION if is_code else ANSWER).sub("", text_of(cell))
    for_nbgrader = cell.get("metadata", {}).get("nbgrader", {}).get("solution")
    if SECRET.search(rest) or (for_nbgrader and rest == text_of(cell)):
        form = "# {} SOLUTION" if is_code else "<!-- {} SOLUTION -->"
        raise ValueError(
            f"{where}: an answer would leak. Put it between two lines of that cell "
            f"that say only {form.format('BEGIN')} and {form.format('END')}."
        )


def code_cells(notebook: Any) -> dict[int, str]:
    cells = enumerate(notebook["cells"])
    return {number: text_of(cell) for number, cell in cells if cell["cell_type"] == "code"}


def find_notebooks(asked: Sequence[str]) -> list[Path]:
    """Files, or the course's notebooks by name or number. With none asked for, the whole course."""
    course = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    if not asked:
        return list(course.values())
    files = ((name, Path(name).expanduser()) for name in asked)
    return [file if file.is_file() else course[find_lab(name, course)] for name, file in files]


def find_lab(asked: str, names: Collection[str]) -> str:
    """`4`, `04`, `ddpm_mnist` and `04_ddpm_mnist.ipynb` all name one lab."""
    for name in names:
        number, _, topic = name.partition("_")
        if asked.removesuffix(".ipynb").zfill(2) in (name.zfill(2), number, topic):
            return name
    raise ValueError(f"there is no notebook {asked!r}; choose from {', '.join(names)}")
