import csv

import pytest

from gentools.cli import main
from gentools_classroom.commands import assign


@pytest.fixture
def no_bundles(monkeypatch):
    monkeypatch.setattr(assign, "find_spec", lambda name: None)


@pytest.fixture
def grade(tmp_path):
    """Marks a folder or zip, and gives each student's row."""

    def grade(submissions, *flags):
        out = tmp_path / "marks.csv"
        assert main(["grade", str(submissions), "--out", str(out), *map(str, flags)]) == 0
        with out.open(encoding="utf-8", newline="") as file:
            return {row.pop("student"): row for row in csv.DictReader(file)}

    return grade
