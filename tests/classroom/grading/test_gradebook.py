"""Made-up exports, in the shapes that Canvas's and Moodle's importers read."""

import csv
import io
import json

import pytest

from gentools.cli import main

pytestmark = pytest.mark.slow

RIGHT = json.dumps({"cells": [{"source": "def log_snr(a): return a.logit()"}]})
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Midterm (11),Lab 2 (12),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,100.00,6.00,(read only)
"Ng, Zoë",7,00123,zng,A,88.50,,88.50
"Li, Bo",8,00124,bli,A,70.00,,70.00
"Li, Bo",9,00125,bli2,B,EX,,
"Student, Test",10,,f00,A,,,
"""
WORKSHEET = """\
Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (grade)
Participant 71,Zoë Ng,zng@example.org,Submitted for grading - 2 hours late,,30.00,-
Participant 72,Bo Li,bli@example.org,No submission,,30.00,-
"""
MOODLE = """\
First name,Last name,ID number,Email address,Assignment: Schedulers (Real),Course total (Real)
Zoë,Ng,00123,zng@example.org,-,-
Bo,Li,00124,bli@example.org,-,-
"""
UPLOADS = "ngzoë_LATE_7_501_a.ipynb", "libo_9_502_a.ipynb"


@pytest.fixture
def fill(tmp_path, capsys):
    """The columns of the filled-in copy, or else the error."""

    def fill(export, names=UPLOADS, *flags):
        (tmp_path / "in").mkdir(exist_ok=True)
        for name in names:
            (tmp_path / "in" / name).write_text(RIGHT)
        path = tmp_path / "export.csv"
        path.write_bytes(content := export if isinstance(export, bytes) else export.encode())
        line = ["grade", tmp_path / "in", "--out", tmp_path / "m.csv", "--gradebook", path, *flags]
        failed = main([*map(str, line)])
        assert path.read_bytes() == content
        if failed:
            assert not (tmp_path / "m.csv").exists()
            return capsys.readouterr().err
        text = (tmp_path / "m-gradebook.csv").read_text(encoding="utf-8-sig")
        rows = csv.reader(io.StringIO(text), delimiter=";" if ";ID;" in text else ",")
        return {title: cells for title, *cells in zip(*rows, strict=True)}

    return fill


def saved(delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(
        csv.reader(io.StringIO(CANVAS))
    )
    return text.getvalue()


@pytest.mark.parametrize(
    "export",
    [
        CANVAS,
        CANVAS.replace("Points ", "Points\u00a0") + "Total,34,,,,258.50,,\n",
        "\ufeff" + saved(","),
        "sep=;\n" + saved(";").replace("6.00", "6,00"),
        saved("\t"),
        "Autumn term,,\n\n"
        + CANVAS.replace("\n", ",,\n").replace("Student,ID", "STUDENT,id")
        + ",,,\n",
    ],
    ids=["as exported", "with totals", "from Excel", "semicolons", "tabs", "untidy"],
)
def test_canvas_gets_the_marks_on_its_own_scale_and_all_else_as_it_was(fill, export, capsys):
    columns = fill(export)
    assert columns["Lab 2 (12)"][1:] == ["2", "", "2", ""]
    assert columns["SIS User ID"][1:4] == ["00123", "00124", "00125"]
    assert columns["Midterm (11)"] == ["100.00", "88.50", "70.00", "EX", ""]
    assert columns["Submission status"][:4] == ["(read only)", "late", "missing", ""]
    assert next(iter(columns)) == "Student" and "Missing (1):\n  Li, Bo" in capsys.readouterr().out


def test_moodles_worksheet_is_matched_by_participant(fill):
    columns = fill(WORKSHEET, ["Participant_71_assignsubmission_file_a.ipynb"])
    assert columns["Grade"] == ["10", ""] and columns["Submission status"] == ["late", "missing"]


@pytest.mark.parametrize(
    "name", ["Zoë Ng_71_assignsubmission_file_a", "123", "00123", "ZNG", "ng_zoe\u0308"]
)
def test_moodles_gradebook_is_matched_by_name_login_or_id(fill, name):
    assert fill(MOODLE, [f"{name}.ipynb"])["Assignment: Schedulers (Real)"] == ["1", "-"]


def test_a_column_with_marks_is_filled_only_when_it_is_named(fill):
    export = CANVAS.replace("A,70.00,", "A,70.00,5")
    columns = fill(export)
    assert columns["Lab 2 (12)"][1:4] == ["", "5", ""]
    assert columns["02_schedulers"][:4] == ["3", "1", "", "1"]
    assert fill(export, (), "--column", "midterm")["Midterm (11)"][1:4] == ["33.33", "70.00", "EX"]


def test_work_that_fits_no_row_is_named(fill, capsys):
    fill(CANVAS, [*UPLOADS, "left_99_503_a.ipynb"])
    assert "not in the gradebook (1):\n  left 99" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("export", "names", "message"),
    [
        (CANVAS.encode("cp1252"), UPLOADS, "CSV UTF-8"),
        (CANVAS.replace("00123", "1.23E+11"), UPLOADS, "row 4: a spreadsheet has made"),
        (CANVAS.replace('"Ng, Zoë"', "Ng, Zoë"), UPLOADS, "row 4: there is a cell under no"),
        (CANVAS.replace("6.00", "six"), UPLOADS, "not one number"),
        (CANVAS.replace("Points Possible", "Puntos"), UPLOADS, "row 3: no student"),
        ("name,mark\n", UPLOADS, "no header like"),
        (CANVAS, ["Bo Li.ipynb"], "rows 5 and 6 both fit Bo Li"),
        (CANVAS, ["zng.ipynb", "00123.ipynb"], "row 4 fits both"),
        (CANVAS, ["anon_aB3dE_5_a.ipynb"], "Canvas hides who is who"),
    ],
)
def test_what_cannot_be_filled_in_safely_is_refused(fill, export, names, message):
    assert message in fill(export, names)
