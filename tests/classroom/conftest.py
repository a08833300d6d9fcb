import csv
import json
from functools import cache

import pytest

from gentools.cli import main
from gentools_classroom.commands import assign
from gentools_classroom.commands import grade as grade_command
from gentools_classroom.labs import course_rubric

cached_course_rubric = cache(course_rubric)


@pytest.fixture(autouse=True)
def read_the_course_once(monkeypatch):
    """`grade` starts by reading every notebook of the course, and no test here changes one."""
    monkeypatch.setattr(grade_command, "course_rubric", cached_course_rubric)


@pytest.fixture
def no_bundles(monkeypatch):
    """Makes `assign` behave as if otter-grader were not installed, which saves seconds."""
    monkeypatch.setattr(assign, "find_spec", lambda name: None)


@pytest.fixture
def grade(tmp_path):
    """`grade(submissions, *flags)` marks into `marks.csv`, and returns each student's row."""

    def grade(submissions, *flags):
        out = tmp_path / "marks.csv"
        assert main(["grade", str(submissions), "--out", str(out), *map(str, flags)]) == 0
        with out.open(encoding="utf-8", newline="") as file:
            return {row.pop("student"): row for row in csv.DictReader(file)}

    return grade


@pytest.fixture
def refusal(tmp_path, capsys, snapshot):
    """Like `grade`, but the command must fail and change no file. It returns the message."""

    def refusal(submissions, *flags):
        before = snapshot(tmp_path)
        out = tmp_path / "marks.csv"
        assert main(["grade", str(submissions), "--out", str(out), *map(str, flags)]) == 1
        assert snapshot(tmp_path) == before
        return capsys.readouterr().err

    return refusal


@pytest.fixture
def quiz(tmp_path):
    """A lab of written questions only. Marking it starts no process, so it is fast."""
    return Quiz(tmp_path)


class Quiz:
    """The lab `quiz`, whose first question has a point and whose second has none."""

    def __init__(self, folder):
        self.submissions = folder / "in"
        self.rubric = folder / "rubric.yaml"
        self.sheet = folder / "marks-by-hand.csv"
        self.arguments = (self.submissions, "--rubric", self.rubric)
        self.set_points(1)

    def set_points(self, first, second=0):
        points = f"    quiz question 1: {first}\n    quiz question 2: {second}\n"
        self.rubric.write_text(f"format: 2\nseed: 5\nlabs:\n  quiz:\n{points}")

    def hand_in(self, name, *replies):
        cells = []
        for number, reply in enumerate(replies or [""], start=1):
            begin = f"<!-- BEGIN REPLY: quiz question {number} -->"
            for text in (begin, reply, "<!-- END REPLY -->"):
                cells.append({"cell_type": "markdown", "source": text})
        path = self.submissions / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"cells": cells}))

    def rows(self):
        """Return the rows of the by-hand sheet."""
        with self.sheet.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def save(self, rows):
        with self.sheet.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def fill_in(self, index, **cells):
        """Change cells in one row of the by-hand sheet."""
        rows = self.rows()
        rows[index].update(cells)
        self.save(rows)
