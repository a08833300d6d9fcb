"""`grade` gives the verdict that `check` showed to the student."""

import ast
import json
from pathlib import Path

import pytest

from gentools._places import NOTEBOOKS
from gentools.course import check
from gentools.course.catalogue import WARM_UPS
from gentools_classroom.handouts import for_self_study
from gentools_classroom.labs import course_rubric
from gentools_classroom.submissions.reading import read_tree

ANSWERS = Path(__file__).parents[2] / "course/answers"


def students():
    """Yield six students' cells. Each has another answer to every warm-up, from the corpus."""
    for kind in "right", "wrong":
        body = ast.parse((ANSWERS / f"{kind}.py").read_bytes()).body
        functions = sorted(
            (x for x in body if isinstance(x, ast.FunctionDef)), key=lambda x: x.name
        )
        imports = "\n".join(ast.unparse(x) for x in body if not isinstance(x, ast.FunctionDef))
        for turn in range(3):
            named = ((each, each.name.partition("__")[0]) for each in functions[turn::3])
            cells = [f"{ast.unparse(x)}\n{name} = {x.name}\ncheck({name})" for x, name in named]
            yield f"{kind}{turn}", [imports, *cells]


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore")
def test_on_every_exercise_and_every_way_to_answer_it(tmp_path, grade, capsys):
    (tmp_path / "in").mkdir()
    checked = {}
    for student, cells in students():
        exec("\n".join(cells), {"check": check})
        printed = capsys.readouterr().out
        checked[student] = {name: str(int(f"✓ {name}:" in printed)) for name in WARM_UPS}
        notebook = {"cells": [{"source": cell} for cell in cells]}
        (tmp_path / f"in/{student}.ipynb").write_text(json.dumps(notebook))
    rows = grade(tmp_path / "in")
    assert {student: {n: row[n] for n in WARM_UPS} for student, row in rows.items()} == checked
    assert checked["right0"] == dict.fromkeys(WARM_UPS, "1") != checked["wrong0"]


@pytest.mark.slow
def test_each_notebook_is_taken_for_its_own_lab_alone(tmp_path):
    labs = course_rubric().labs
    for solved in NOTEBOOKS.glob("*.ipynb"):
        handout = tmp_path / "a.ipynb"
        handout.write_bytes(for_self_study(solved.stem, solved.read_bytes()))
        assert read_tree(handout).notebook.labs_among(labs) == [solved.stem]
        if b"# BEGIN SOLUTION" in solved.read_bytes():  # Otherwise only its reply cells show it.
            assert read_tree(solved).notebook.labs_among(labs) == [solved.stem]
