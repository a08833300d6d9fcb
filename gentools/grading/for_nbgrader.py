"""A solved notebook as the source of an nbgrader assignment."""

from typing import Any

from gentools.grading.labs import Lab, code_cells
from gentools.grading.program import NEVER_RUN, Program
from gentools.grading.rubric import Rubric

TEST = """\
from gentools.course import require

require({name})
### BEGIN HIDDEN TESTS
require({name}, seed={seed})
### END HIDDEN TESTS"""


def add_nbgrader_cells(notebook: Any, lab: Lab, rubric: Rubric) -> None:
    """Mark the answers, follow each with a graded test, and have nbgrader skip the lesson."""
    sources = code_cells(notebook)
    kept = _needed_cells(sources, lab)
    cells = []
    for number, cell in enumerate(notebook["cells"]):
        cells.append(cell)
        if number not in sources:
            continue
        cell.update(outputs=[], execution_count=None)
        cell["metadata"] = {} if number in kept else {"tags": ["skip-execution"]}
        names = [name for name, place in lab.exercises.items() if place == number]
        if names:
            cell["metadata"] = _role(names[0], solution=True)
        for name in (name for name in names if name in rubric.points):
            role = _role(f"{name}-test", grade=True, locked=True, points=rubric.points[name])
            test = {"metadata": role, "source": TEST.format(name=name, seed=rubric.seed)}
            cells.append(cell | test | ({"id": f"{name}-test"[-64:]} if "id" in cell else {}))
    notebook["cells"] = cells


def _role(name: str, **role: object) -> dict[str, Any]:
    plain = {"grade": False, "solution": False, "locked": False, "task": False}
    return {"nbgrader": {"schema_version": 3, "grade_id": name, **plain, **role}}


def _needed_cells(sources: dict[int, str], lab: Lab) -> set[int]:
    """The imports that open the notebook, and whatever else the solutions use."""
    program, numbers = Program(sources.values()), list(sources)
    places = [place for name in lab.exercises for place in program.needed_for(name)]
    first_answer = min(lab.exercises.values())
    cells = [
        (numbers[n], each) for n, each in zip(program.cell_of, program.statements, strict=True)
    ]
    imports = {n for n, each in cells if each.kind == "import" and n < first_answer}
    imports |= {n for n, each in cells if "add_exercises(" in each.code}
    training = {n for n, each in cells if each.uses & NEVER_RUN}
    return {cells[place][0] for place in places} | (imports - training)
