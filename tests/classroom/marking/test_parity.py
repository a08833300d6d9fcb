"""`grade` gives the verdict that `check` showed to the student."""

import ast
import json
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

import pytest

from gentools._places import NOTEBOOKS
from gentools.course import check
from gentools.course.catalogue import WARM_UPS
from gentools_classroom.handouts import for_self_study
from gentools_classroom.labs import course_rubric
from gentools_classroom.rubric import Rubric
from gentools_classroom.submissions.reading import read_tree

ANSWERS = Path(__file__).parents[2] / "course/answers"


def students(corpus):
    """Yield the cells of enough students to give every answer to a warm-up in a lab's corpus.

    In the corpus, `guide__right_lerp` and `guide__wrong_sign` are two answers to `guide`.
    """
    source = corpus.read_text(encoding="utf-8")
    answers = defaultdict(list)
    for node in ast.parse(source).body:
        exercise, _, variant = getattr(node, "name", "").partition("__")
        if variant and exercise in WARM_UPS:
            answers[exercise].append(node.name)

    for names in zip_longest(*answers.values()):
        chosen = {exercise: name for exercise, name in zip(answers, names, strict=True) if name}
        cells = [f"{exercise} = {name}\ncheck({exercise})" for exercise, name in chosen.items()]
        yield list(chosen), [source, *cells]


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("corpus", sorted(ANSWERS.glob("[0-9]*.py")), ids=lambda path: path.stem)
def test_every_answer_to_a_warm_up_gets_the_verdict_of_its_check(corpus, tmp_path, grade, capsys):
    (tmp_path / "in").mkdir()
    passed = {}
    for number, (exercises, cells) in enumerate(students(corpus)):
        student = f"student{number}"
        exec("\n".join(cells), {"check": check})
        printed = capsys.readouterr().out
        for exercise in exercises:
            passed[student, exercise] = f"✓ {exercise}:" in printed
        notebook = {"cells": [{"source": cell} for cell in cells]}
        (tmp_path / f"in/{student}.ipynb").write_text(json.dumps(notebook))
    assert set(passed.values()) == {True, False}

    # The rubric leaves out the builds, which take much longer to mark.
    points = {exercise: 1 for _, exercise in passed}
    (tmp_path / "rubric.yaml").write_text(
        Rubric(format=2, seed=1, labs={corpus.stem: points}).text()
    )
    rows = grade(tmp_path / "in", "--rubric", tmp_path / "rubric.yaml")
    assert {(student, name): rows[student][name] == "1" for student, name in passed} == passed


@pytest.mark.slow
def test_each_notebook_is_taken_for_its_own_lab_alone(tmp_path):
    labs = course_rubric().labs
    for solved in NOTEBOOKS.glob("*.ipynb"):
        handout = tmp_path / "a.ipynb"
        handout.write_bytes(for_self_study(solved.stem, solved.read_bytes()))
        assert read_tree(handout).notebook.labs_among(labs) == [solved.stem]
        if b"# BEGIN SOLUTION" in solved.read_bytes():  # Otherwise only its reply cells show it.
            assert read_tree(solved).notebook.labs_among(labs) == [solved.stem]
