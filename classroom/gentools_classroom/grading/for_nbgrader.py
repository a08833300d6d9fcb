"""A solved notebook as the source of an nbgrader assignment."""

import re
from collections.abc import Iterator
from typing import Any

from gentools.course import Exercise
from gentools_classroom.grading.labs import Lab, code_cells
from gentools_classroom.grading.program import NEVER_RUN, Program
from gentools_classroom.grading.rubric import Rubric, exercises_with
from gentools_classroom.handouts import is_for_learners
from gentools_classroom.questions import FLAGS, MARKER, Cell, prose, with_spaces

TEST = """\
from gentools.course import require

require({name}{part})
### BEGIN HIDDEN TESTS
require({name}, seed={seed}{part})
### END HIDDEN TESTS"""


def add_nbgrader_cells(notebook: Any, lab: Lab, rubric: Rubric) -> None:
    """Mark the answers, follow each with a graded test, and have nbgrader skip the lesson."""
    sources, points = code_cells(notebook), rubric.labs[lab.name]
    exercises = exercises_with(rubric.own_for(lab.name))
    kept = _needed_cells(sources, lab)
    cells = []
    for number, cell in enumerate(notebook["cells"]):
        if not is_for_learners(cell):
            continue
        cells.append(cell)
        if number not in sources:
            continue
        cell.update(outputs=[], execution_count=None)
        cell["metadata"] = {} if number in kept else {"tags": ["skip-execution"]}
        names = [name for name, place in lab.exercises.items() if place == number]
        if names:
            cell["metadata"] = _role(names[0], solution=True)
        for name in (name for name in names if name in points):
            for label, worth, source in _tests(exercises[name], points[name], rubric.seed):
                role = _role(label, grade=True, locked=True, points=worth)
                test = {"metadata": role, "source": source}
                cells.append(cell | test | ({"id": label[-64:]} if "id" in cell else {}))

    def reply(name: str, answer: str) -> Cell:
        """nbgrader clears such a cell, which is then marked by hand."""
        label, worth = f"question-{name.split()[-1]}", points.get(name, 0)
        answer = re.sub(MARKER.format("(BEGIN|END) SOLUTION"), "", answer, flags=FLAGS)
        return prose(answer) | {"metadata": _role(label, solution=True, grade=True, points=worth)}

    notebook["cells"] = with_spaces(lab.name, cells, reply)


def _tests(exercise: Exercise, points: float, seed: int) -> Iterator[tuple[str, float, str]]:
    """One for each part, with its share of the points."""
    name, whole = exercise.name, sum(part.weight for part in exercise.parts)
    if not exercise.parts:
        yield f"{name}-test", points, TEST.format(name=name, seed=seed, part="")
    for number, part in enumerate(exercise.parts, start=1):
        source = TEST.format(name=name, seed=seed, part=f", part={part.name!r}")
        yield f"{name}-test-{number}", points * part.weight / whole, source


def _role(name: str, **role: object) -> dict[str, Any]:
    plain = {"grade": False, "solution": False, "locked": False, "task": False}
    return {"nbgrader": {"schema_version": 3, "grade_id": name, **plain, **role}}


def _needed_cells(sources: dict[int, str], lab: Lab) -> set[int]:
    """The imports that open the notebook, and whatever else the solutions use."""
    program, numbers = Program(sources.values()), list(sources)
    places = [place for name in lab.exercises for place in program.readings(name)[0]]
    first_answer = min(lab.exercises.values(), default=0)
    cells = [
        (numbers[n], each) for n, each in zip(program.cell_of, program.statements, strict=True)
    ]
    imports = {n for n, each in cells if each.kind == "import" and n < first_answer}
    imports |= {n for n, each in cells if "add_exercises(" in each.code}
    training = {n for n, each in cells if each.reads & NEVER_RUN}
    return {cells[place][0] for place in places} | (imports - training)
