"""Folders and zips as learning platforms make them, and names as students have them."""

import io
import shutil
import zipfile

import pytest

from gentools._places import NOTEBOOKS
from gentools.cli import main
from gentools.course.handouts import without_answers
from gentools.grading import reading

SOLVED, OTHER = ((NOTEBOOKS / f"{n}.ipynb").read_bytes() for n in ("00_quickstart", "03_ema"))
BLANK = without_answers(SOLVED)


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


LAYOUTS = {
    "a folder each": (
        {
            "ada/deep/x.txt": SOLVED,
            "ada/notes.pdf": b"?",
            "bo/a.ipynb": BLANK,
            "bo/.ipynb_checkpoints/a.ipynb": SOLVED,
            "__MACOSX/._ada": b"",
            ".DS_Store": b"",
        },
        {"ada": 3, "bo": 0},
    ),
    "wrapped": ({"lab/ada.ipynb": SOLVED, "lab/bo.ipynb": BLANK}, {"ada": 3, "bo": 0}),
    "one student": ({"ada/lab.ipynb": SOLVED}, {"ada": 3}),
    "one student with two labs": (
        {"ada/00_quickstart (1).ipynb": SOLVED, "ada/03_ema.ipynb": OTHER, "ada/notes.pdf": b"?"},
        {"ada": 6},
    ),
    "a numbered class": (
        {"lab/01_ada.ipynb": SOLVED, "lab/02_bo.ipynb": BLANK},
        {"01_ada": 3, "02_bo": 0},
    ),
    "wrapped, with the handout": (
        {"lab/ada/a.ipynb": SOLVED, "lab/00_quickstart.ipynb": BLANK},
        {"ada": 3, "00_quickstart": 0},
    ),
    "a zip each": ({"ada.zip": zipped("w/lab.ipynb", SOLVED), "bo.pdf": b"?"}, {"ada": 3, "bo": 0}),
    "a fresh copy beside the work": (
        {"a/x.ipynb": SOLVED, "a/z.ipynb": BLANK, "b/z": b""},
        {"a": 3, "b": 0},
    ),
    "Canvas": (
        {
            "kingada_LATE_1234_99887_00_quickstart-1.ipynb": SOLVED,
            "kingada_1234_99881_a.pdf": b"",
            "kingada_5678_99888_00_quickstart.ipynb": BLANK,
        },
        {"kingada 1234": 3, "kingada 5678": 0},
    ),
    "Moodle": (
        {
            "Zoë Ng_71_assignsubmission_file_/a.ipynb": SOLVED,
            "李明_72_assignsubmission_file_a.ipynb": BLANK,
        },
        {"Zoë Ng 71": 3, "李明 72": 0},
    ),
    "Blackboard": (
        {
            "00_quickstart_ak1_attempt_2026-10-01-09-30-00_my_lab.ipynb": SOLVED,
            "00_quickstart_ak1_attempt_2026-10-01-09-30-00.txt": b"Name:",
            "00_quickstart_j_ak1_attempt_2026-10-01-09-31-00_my_lab.ipynb": BLANK,
        },
        {"ak1": 3, "j_ak1": 0},
    ),
    "Gradescope": (
        {"export/submission_1/a.ipynb": SOLVED, "export/submission_metadata.yml": b"a: 1"},
        {"submission_1": 3},
    ),
}


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_each_student_is_found_once(grade, tmp_path, layout, packed):
    files, expected = LAYOUTS[layout]
    folder = lay_out(tmp_path / "in", files)
    rows = grade(shutil.make_archive(folder, "zip", folder) if packed else folder)
    assert {student: int(row["score"]) for student, row in rows.items()} == expected


def test_names_stay_text_and_each_gets_a_page_of_its_own(grade, tmp_path):
    names = ["=SUM(A1)", "<img src=x>", 'a,"b"', "Ada", "ada", "a?b", "../../out"]
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for name in names:
            archive.writestr(f"{name}.ipynb", BLANK)
    assert {"'=SUM(A1)", *names[1:-1]} <= (rows := grade(tmp_path / "in.zip")).keys()
    pages = list(tmp_path.rglob("*.html"))
    assert len({page.name.lower() for page in pages}) == len(rows) + 1
    assert not any("<img" in page.read_text(encoding="utf-8") for page in pages)


def test_marks_written_among_the_submissions_are_no_student(grade, tmp_path):
    lay_out(tmp_path, {"ada.ipynb": SOLVED, "bo.ipynb": BLANK})
    assert grade(tmp_path) == grade(tmp_path)


def test_a_file_past_the_limit_is_named(grade, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "LARGEST_FILE", len(BLANK))
    assert grade(lay_out(tmp_path / "in", {"a": SOLVED, "b": BLANK}))["a"]["score"] == "0"
    assert "over the limit" in (tmp_path / "marks-feedback/a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent --out m.csv", "no folder, zip or notebook"),
        ("in/bad.zip --out m.csv", "not a whole zip"),
        ("in --out m.csv", "no notebook of the course"),
        ("in --out m.xlsx", "end --out with .csv"),
        ("in --out m.csv --lab 99", "no notebook '99'"),
        ("in --out m.csv --seconds nan", "--seconds"),
        ("in --out m.csv --jobs 0", "--jobs"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(tmp_path, monkeypatch, capsys, line, message):
    monkeypatch.chdir(lay_out(tmp_path, {"in/bad.zip": b"<html>"}))
    assert main(["grade", *line.split()]) == 1 and message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
