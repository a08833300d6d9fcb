"""Made-up exports, in the shapes that the importers of Canvas and Moodle read."""

import csv
import io
import json

import pytest

RUBRIC = "format: 2\nseed: 5\nlabs:\n  02_schedulers:\n    log_snr: 1\n    alpha_bars: 2\n"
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
First name,Last name,ID number,Email address,Assignment: Schedulers (Real),Quiz: One (Real)
Zoë,Ng,00123,zng@example.org,-,7
Bo,Li,00124,bli@example.org,-,8
"""
UPLOADS = "ngzoë_LATE_7_501_a.ipynb", "libo_9_502_a.ipynb"


@pytest.fixture
def arguments(tmp_path):
    """Writes an export, and submissions that earn a third of the points. Returns the arguments."""

    def arguments(export, names=UPLOADS, *flags):
        (tmp_path / "in").mkdir(exist_ok=True)
        for name in names:
            (tmp_path / "in" / name).write_text(RIGHT)
        rubric, path = tmp_path / "rubric.yaml", tmp_path / "export.csv"
        rubric.write_text(RUBRIC)
        path.write_bytes(export if isinstance(export, bytes) else export.encode())
        return tmp_path / "in", "--rubric", rubric, "--gradebook", path, *flags

    return arguments


@pytest.fixture
def fill(arguments, grade, tmp_path):
    """Marks the submissions, and returns the columns of the filled-in copy."""

    def fill(export, *others):
        grade(*arguments(export, *others))
        assert (tmp_path / "export.csv").read_bytes() == export.encode()
        text = (tmp_path / "marks-gradebook.csv").read_text(encoding="utf-8-sig")
        rows = csv.reader(io.StringIO(text), delimiter=";" if ";ID;" in text else ",")
        return {title: cells for title, *cells in zip(*rows, strict=True)}

    return fill


def saved(delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(csv.reader(io.StringIO(CANVAS)))
    return text.getvalue()


@pytest.mark.slow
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
def test_canvas_gets_the_new_marks_on_its_own_scale_and_no_old_ones(fill, export, capsys):
    assert list(fill(export).items()) == [
        ("Student", ["Points Possible", "Ng, Zoë", "Li, Bo"]),
        ("ID", ["", "7", "9"]),
        ("SIS User ID", ["", "00123", "00125"]),
        ("SIS Login ID", ["", "zng", "bli2"]),
        ("Section", ["", "A", "B"]),
        ("Lab 2 (12)", ["6", "2", "2"]),
        ("Submission status", ["(read only)", "late", ""]),
    ]
    assert "Missing (1):\n  Li, Bo" in capsys.readouterr().out


def test_moodles_worksheet_is_matched_by_participant(fill):
    columns = fill(WORKSHEET, ["Participant_71_assignsubmission_file_a.ipynb"])
    assert columns["Grade"] == ["10", ""]
    assert columns["Submission status"] == ["late", "missing"]
    assert list(columns)[:-1] == WORKSHEET.splitlines()[0].split(",")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["Zoë Ng_71_assignsubmission_file_a", "123", "00123", "ZNG", "ng_zoe\u0308"]
)
def test_moodles_gradebook_is_matched_by_name_login_or_id(fill, name):
    columns = fill(MOODLE, [f"{name}.ipynb"], "--out-of", 90)
    assert columns["ID number"] == ["00123"]
    assert columns["Assignment: Schedulers (Real)"] == ["30"]
    assert "Quiz: One (Real)" not in columns


@pytest.mark.slow
def test_a_column_with_marks_is_filled_only_when_it_is_named(fill):
    export = CANVAS.replace("A,70.00,", "A,70.00,5")
    columns = fill(export)
    assert "Lab 2 (12)" not in columns
    assert columns["02_schedulers"] == ["3", "1", "1"]

    columns = fill(export, (), "--column", "midterm")
    assert columns["Midterm (11)"] == ["100", "33.33"]
    assert columns["ID"] == ["", "7"]  # 8 handed in nothing, and 9 is excused.


@pytest.mark.slow
def test_work_that_fits_no_row_is_named(fill, capsys):
    fill(CANVAS, [*UPLOADS, "left_99_503_a.ipynb"])
    assert "not in the gradebook (1):\n  left 99" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("groups", "name"),
    [
        ("name,canvas_user_id,login_id,group_name\nZoë Ng,7,,Red\nBo Li,9,,Red\n", "red_7_5_a"),
        ("Login;Group\nzng;Team 1\nbli2;team 1\nbli;Team 2\nf00;\n", "bli2"),
        ("id,team\n123,Team 1\n125,Team 1\n", "team_1"),
    ],
)
def test_every_member_of_a_group_gets_its_mark(fill, tmp_path, groups, name):
    (tmp_path / "groups.csv").write_text(groups, encoding="utf-8")
    columns = fill(CANVAS, [f"{name}.ipynb"], "--groups", tmp_path / "groups.csv")
    assert columns["ID"][1:] == ["7", "9"]
    assert columns["Lab 2 (12)"][1:] == ["2", "2"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Red_73", "Red-Zoë Ng_71"])
def test_a_worksheet_names_its_groups_itself(fill, name):
    worksheet = (
        "Identifier,Full name,Group,Grade,Maximum Grade\n"
        "Participant 71,Zoë Ng,Red,,30\n"
        "Participant 72,Bo Li,Red,,30\n"
        "Participant 73,Cy Wu,Default group,,30\n"
        "Participant 74,Di Oh,Default group,,30\n"
    )
    names = [f"{each}_assignsubmission_file_a.ipynb" for each in (name, "Di Oh_74")]
    assert fill(worksheet, names)["Grade"] == ["10", "10", "", "10"]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("id,group\n7,Red\n8,Red\n9,Red\n", "both handed in work for the group 'Red'"),
        ("id,group\n7,Red\n77,Red\n", "row 3: this student is not in"),
        ("id,group\n7,Red\n7,Blue\n", "row 3: Ng, Zoë is also in the group 'Red'"),
        ("id,class\n7,Red\n", "no header with a column group"),
    ],
)
def test_unclear_groups_are_refused(arguments, refusal, tmp_path, groups, message):
    (tmp_path / "groups.csv").write_text(groups)
    assert message in refusal(*arguments(CANVAS, UPLOADS, "--groups", tmp_path / "groups.csv"))


SCALE = WORKSHEET.replace("Maximum Grade", "Scale").replace("30.00", '"Fail\nPass"')
REFUSED = {
    "not UTF-8": (CANVAS.encode("cp1252"), UPLOADS, "CSV UTF-8"),
    "a rounded id": (CANVAS.replace("00123", "1.23E+11"), UPLOADS, "row 4: a spreadsheet has made"),
    "lost quotes": (CANVAS.replace('"Ng, Zoë"', "Ng, Zoë"), UPLOADS, "4: there is a cell under no"),
    "a word for points": (CANVAS.replace("6.00", "six"), UPLOADS, "not one number"),
    "not in English": (CANVAS.replace("Points Possible", "Puntos"), UPLOADS, "row 3: no student"),
    "another table": ("name,mark\n", UPLOADS, "no header with"),
    "no students": (CANVAS.splitlines()[0], UPLOADS, "lists no student"),
    "two with one name": (CANVAS, ["Bo Li.ipynb"], "rows 5 and 6 both fit Bo Li"),
    "two for one row": (CANVAS, ["zng.ipynb", "00123.ipynb"], "row 4 fits both"),
    "anonymous": (CANVAS, ["anon_aB3dE_5_a.ipynb"], "Canvas hides who is who"),
    "group work": (CANVAS, ["red_7_501_a.ipynb"], "Pass --groups"),
    "no maximum in Canvas": (CANVAS.replace("6.00", ""), UPLOADS, "--out-of"),
    "no maximum in Moodle": (MOODLE, ["zng.ipynb"], "--out-of"),
    "a scale": (SCALE, ["zng.ipynb"], "graded on a scale"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_filled_in_safely_is_refused(arguments, refusal, case):
    export, names, message = REFUSED[case]
    assert message in refusal(*arguments(export, names))


@pytest.mark.parametrize(
    ("export", "flags", "message"),
    [
        (CANVAS, ["--out-of", 100], "says that Lab 2 (12) is out of 6"),
        (CANVAS, ["--column", "ID"], "the column 'ID' is not an assignment"),
        (WORKSHEET, ["--column", "Lab 2"], "go in the column Grade"),
    ],
    ids=["maximum", "column of ids", "column of a worksheet"],
)
def test_a_flag_that_contradicts_the_export_is_refused(arguments, refusal, export, flags, message):
    assert message in refusal(*arguments(export, ["zng.ipynb"], *flags))
