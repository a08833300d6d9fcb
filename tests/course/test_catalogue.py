"""Loading a lab: solutions from its notebook, and everything else from its checks file."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from gentools._places import NOTEBOOKS, PACKAGE
from gentools.course.catalogue import BUILDS, EXERCISES, WARM_UPS, Catalogue, find_labs, index_of
from gentools.course.listing import listing

DOUBLE = '''\
def double(x):
    """Twice x, so that 1 gives FACTOR."""
    # BEGIN SOLUTION
    return FACTOR * x
    # END SOLUTION


check(double)'''
QUADRUPLE = """\
def quadruple(x):
    # BEGIN SOLUTION
    return twice(double, x)
    # END SOLUTION"""
CELLS = [
    "import torch\nimport a_library_that_only_the_lesson_needs\nNAME, FACTOR = 'lab', 2",
    "%matplotlib inline\nx = train_for_an_hour()\ndef twice(f, x):\n    return f(f(x))",
    DOUBLE,
    QUADRUPLE,
]
CHECKS = """\
import torch
from gentools.course import Exercise
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)
WARM_UPS = ["double"]
inputs = lambda g: [torch.randn(3, generator=g)]
EXERCISES = [
    Exercise(solved.double, inputs, mutations(solved.double, {"Adds.": ("R * x", "R + x")}), []),
    Exercise(solved.quadruple, inputs, {"Only once.": lambda x: solved.double(x)}, []),
]
"""


@pytest.fixture
def write_lab(tmp_path):
    """Write a lab with one text replaced, and return a catalogue of all labs in the folder."""

    def write_lab(old="", new="", name="01_toy", checks=CHECKS):
        cells = [{"cell_type": "code", "source": cell.replace(old, new)} for cell in CELLS]
        (tmp_path / f"{name}.ipynb").write_text(json.dumps({"cells": cells}))
        (tmp_path / "checks").mkdir(exist_ok=True)
        (tmp_path / f"checks/{name}.py").write_text(checks)
        return Catalogue(lambda: index_of(find_labs(tmp_path)))

    return write_lab


def test_only_the_solutions_and_what_they_need_are_run(write_lab):
    exercises = write_lab()
    assert list(exercises) == ["double", "quadruple"]
    assert exercises["quadruple"].judge(lambda x: 4 * x).right
    assert exercises["double"].judge(lambda x: x + 2) == (False, "Adds.")


def test_an_exercise_uses_the_earlier_ones_that_its_solution_calls(write_lab):
    exercises = write_lab()
    assert exercises["quadruple"].earlier() == [exercises["double"]]
    exec("double = abs\nquadruple = lambda x: double(double(x))", names := {})
    assert exercises["quadruple"].mark(names["quadruple"], names=names).right


def test_the_check_and_the_last_hint_follow_an_edit_to_the_notebook(write_lab):
    exercises = write_lab()
    assert exercises["double"] is exercises["double"]
    assert exercises["double"].judge(lambda x: 2 * x).right
    write_lab("FACTOR * x", "FACTOR * x + torch.ones(())")
    assert not exercises["double"].judge(lambda x: 2 * x).right
    assert exercises["double"].judge(lambda x: 2 * x + 1).right
    exec(listing(exercises["double"].solution, []), names := {})
    assert names["double"](3) == 7


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("FACTOR * x", "x * FACTOR", "'Adds.' no longer fits double: its code has no 'R * x'"),
        ("quadruple(x)", "quadruple(x, y)", "'Only once.' no longer fits quadruple"),
        ("'lab', 2", "'lab', load()", "needs `FACTOR`, which is computed by the lesson"),
        ("x = train_for_an_hour()", "FACTOR += 1", "`FACTOR`, which the notebook defines more"),
        ("def twice", "def thrice", "needs `twice`, which the notebook does not define"),
        ("def twice(f, x):", "def twice(f, x:", "01_toy.ipynb, cell 2"),
        ("check(double)", QUADRUPLE.replace("quadruple", "extra"), "has no Exercise for extra"),
    ],
)
def test_a_notebook_that_no_longer_fits_its_checks_is_an_error(write_lab, old, new, error):
    with pytest.raises(ValueError, match=re.escape(error)):
        write_lab(old, new)["double"]


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ('("R * x", "R + x")', '("Twice", "Thrice")', "its code has no 'Twice'"),  # a docstring
        ('"R + x"', '"R +"', "leaves invalid code"),
        ('["double"]', '["duoble"]', "has no solution for duoble"),
        ("WARM_UPS = ", "{}['key'] or ", "01_toy.py failed: KeyError"),
    ],
)
def test_a_faulty_checks_file_is_an_error(write_lab, old, new, error):
    with pytest.raises(ValueError, match=re.escape(error)):
        (write_lab(checks=CHECKS.replace(old, new)) | {})["double"]


def test_a_lab_is_loaded_only_when_one_of_its_exercises_is_looked_up(write_lab):
    write_lab("uble", "uble_2", "02_broken", checks="1 / 0")
    with pytest.raises(ValueError, match="two exercises are called quadruple"):
        list(write_lab())
    write_lab("le(x)", "le_2(x)", "02_broken", checks="1 / 0")
    exercises = write_lab() | {"own": None}
    assert len(exercises) == 5 and "double_2" in exercises and "triple" not in exercises
    assert exercises["double"].name == "double"
    with pytest.raises(ValueError, match="ZeroDivisionError"):
        exercises["double_2"]


def test_a_notebook_without_a_checks_file_is_not_a_lab(write_lab, tmp_path):
    exercises = write_lab()
    shutil.copy(tmp_path / "01_toy.ipynb", tmp_path / "01_toy-Copy1.ipynb")
    assert len(exercises) == 2


def test_every_checks_file_and_every_solution_of_the_course_belongs_to_a_lab():
    with_checks = {path.stem for path in NOTEBOOKS.glob("checks/*.py")}
    with_solutions = {
        path.stem for path in NOTEBOOKS.glob("*.ipynb") if b"# BEGIN SOLUTION" in path.read_bytes()
    }
    assert with_checks == with_solutions == {lab.name for lab in find_labs()}
    assert sorted([*WARM_UPS, *BUILDS]) == sorted(EXERCISES)


LEARNER = """\
import sys
from gentools.course import check
from gentools.course.catalogue import BUILDS, EXERCISES

def loaded():
    return [name for name in sys.modules if name.startswith("gentools.course.checks_")]

assert "guide" in EXERCISES and len(list(BUILDS)) > 0 and loaded() == []
guide = lambda with_label, without_label, scale: with_label + scale * (with_label - without_label)
check(guide)
assert loaded() == ["gentools.course.checks_00_quickstart"]
print(len(dict(EXERCISES)), "loaded from", sys.modules[loaded()[0]].__file__)
"""


@pytest.mark.slow
def test_a_package_with_no_other_asset_checks_against_its_own_notebooks(tmp_path):
    """That is the layout of a Gradescope bundle, and of the wheel but for its other assets."""
    package, shipped = tmp_path / "site/gentools", tmp_path / "site/gentools/assets/notebooks"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("assets", "__pycache__"))
    shutil.copytree(NOTEBOOKS, shipped, ignore=shutil.ignore_patterns("pictures", "*.md"))

    # The learner's folder has the same layout, and their mistake is in their notebook.
    shutil.copytree(shipped, tmp_path / "work")
    theirs = tmp_path / "work/00_quickstart.ipynb"
    solved = theirs.read_bytes()
    theirs.write_bytes(solved.replace(b"return without_label +", b"return with_label +"))
    assert theirs.read_bytes() != solved

    said = subprocess.run(
        [sys.executable, "-c", LEARNER],
        cwd=theirs.parent,
        env={**os.environ, "PYTHONPATH": str(package.parent), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert "goes 1 too far" in said.stdout, said.stderr
    assert f"{len(EXERCISES)} loaded from {shipped}" in said.stdout, said.stderr


def test_the_manuals_example_of_a_lab_works(tmp_path):
    page = (PACKAGE.parent / "docs/course.md").read_text(encoding="utf-8")
    cell, checks = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    notebook = {"cells": [{"cell_type": "code", "source": cell}]}
    (tmp_path / "new.ipynb").write_text(json.dumps(notebook))
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks/new.py").write_text(checks)
    (lab,) = find_labs(tmp_path)
    exercise = lab.exercises()["signal_share"]
    assert exercise.judge(lambda alpha, sigma: 1 / (1 + (sigma / alpha) ** 2)).right
    for explanation, mistake in exercise.mistakes.items():
        assert exercise.judge(mistake) == (False, explanation)
