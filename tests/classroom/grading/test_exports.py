"""Folders and zips as learning platforms make them, and names as students have them."""

import io
import json
import shutil
import zipfile

import pytest

from gentools._places import NOTEBOOKS
from gentools.cli import main
from gentools.course.catalogue import BUILDS
from gentools_classroom.grading import reading
from gentools_classroom.handouts import without_answers


def warm_ups_of(lab):
    """Three exercises are quicker to mark, and are enough to tell whose work is whose."""
    cells = json.loads((NOTEBOOKS / f"{lab}.ipynb").read_bytes())["cells"]
    kept = [cell for cell in cells if not any(name in "".join(cell["source"]) for name in BUILDS)]
    return json.dumps({"metadata": {}, "cells": kept}).encode()


SOLVED, OTHER = warm_ups_of("00_quickstart"), warm_ups_of("03_ema")
BLANK = without_answers(SOLVED)
GUIDE = b"return without_label + scale * (with_label - without_label)"
SPOILT = SOLVED.replace(GUIDE, b"return with_label")
HELPED = SOLVED.replace(
    GUIDE, b"from mine import mix; return mix(without_label, with_label, scale)"
)
HELPER = b"def mix(a, b, w):\n    return a.lerp(b, w)\n"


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
    "sections": (
        {"a/ada/x.ipynb": SOLVED, "a/bo/x.ipynb": BLANK, "b/cy/x.ipynb": SOLVED, "b/cy/y.pdf": b""},
        {"ada": 3, "bo": 0, "cy": 3},
    ),
    "sections of files": (
        {"sec1/ada.ipynb": SOLVED, "sec1/bo.ipynb": BLANK, "sec2/cy.ipynb": SOLVED},
        {"ada": 3, "bo": 0, "cy": 3},
    ),
    "namesakes in two sections": (
        {"a/li/x.ipynb": SOLVED, "a/bo/x.ipynb": BLANK, "b/li/x.ipynb": BLANK},
        {"a/li": 3, "bo": 0, "b/li": 0},
    ),
    "a folder a week": (
        {f"week{n}/{who}/x.ipynb": x for n, x in enumerate([SOLVED, OTHER]) for who in "ab"},
        {"a": 6, "b": 6},
    ),
    "a file a lab": (
        {
            f"{who}_{n}.ipynb": x
            for n, x in [("00_quickstart", SOLVED), ("03_ema", OTHER)]
            for who in "ab"
        },
        {"a": 6, "b": 6},
    ),
    "wrapped twice": ({"x/y/ada/a.ipynb": SOLVED, "x/y/bo/a.ipynb": BLANK}, {"ada": 3, "bo": 0}),
    "a zip a section": (
        {
            "a.zip": zipped("ng_1_7_a.ipynb", SOLVED),
            "b/li_2_8_a.ipynb": BLANK,
            "b/wu_3_9_a.ipynb": BLANK,
        },
        {"ng 1": 3, "li 2": 0, "wu 3": 0},
    ),
    "a folder of late work": (
        dict.fromkeys(
            ["a/x.ipynb", "b/mine/x.ipynb", "c/x.ipynb", "late/d/x.ipynb", "late/e/x.ipynb"], SOLVED
        ),
        dict.fromkeys("abcde", 3),
    ),
    "a folder a lab": (
        {
            "lab0/a.ipynb": SOLVED,
            "lab0/b.ipynb": SOLVED,
            "lab3/a.ipynb": OTHER,
            "lab3/c.ipynb": OTHER,
        },
        {"a": 6, "b": 3, "c": 3},
    ),
    "one untidy student": (
        dict.fromkeys(["a/x.ipynb", "a/y.ipynb", "b/x.ipynb", "c/x.ipynb"], SOLVED),
        dict.fromkeys("abc", 3),
    ),
    "folders of files like Canvas": (
        {"ada/hw_2_1_x.ipynb": SOLVED, "bo/hw_2_1_x.ipynb": BLANK},
        {"ada": 3, "bo": 0},
    ),
    "drafts": (
        {
            "ada/draft.ipynb": BLANK,
            "ada/old/v2.ipynb": SOLVED,
            "ada/final.ipynb": SOLVED,
            "bo/a.ipynb": BLANK,
        },
        {"ada": 3, "bo": 0},
    ),
    "a copy beside the original": (
        {"ada.ipynb": SOLVED, "ada-Copy1.ipynb": SPOILT, "j.doe": BLANK, "j.ng": SOLVED},
        {"ada": 3, "j.doe": 0, "j.ng": 3},
    ),
    "downloaded one by one": (
        {"00_quickstart.ipynb": SOLVED, "00_quickstart (1).ipynb": BLANK},
        {"00_quickstart": 3, "00_quickstart (1)": 0},
    ),
    "Canvas, anonymous": (
        {
            "anon_Ab3xZ_7_a.ipynb": SOLVED,
            "anon_Ab3xZ_8_a.pdf": b"",
            "LATE_anon_12345_9_a.ipynb": BLANK,
        },
        {"anon Ab3xZ": 3, "anon 12345": 0},
    ),
    "Canvas, sent again": (
        {"ng_7_99_a.ipynb": SPOILT, "ng_LATE_7_100_a-1.ipynb": SOLVED, "ng_7_text.html": b""},
        {"ng 7": 3},
    ),
    "only like Canvas": (
        {"lab_2026_11_ada.ipynb": SOLVED, "lab_2026_11_bo.ipynb": BLANK},
        {"lab_2026_11_ada": 3, "lab_2026_11_bo": 0},
    ),
    "helpers": (
        {
            "ng_7_1_a.ipynb": HELPED,
            "ng_7_2_mine-1.py": HELPER,
            "bo/work/a.ipynb": HELPED.replace(b"from mine", b"from lib.mine"),
            "bo/work/lib/mine.py": b"from other import mix",
            "bo/work/other.py": HELPER,
        },
        {"ng 7": 3, "bo": 3},
    ),
    "a helper for all": (
        {"a.ipynb": HELPED, "b.ipynb": HELPED, "mine.py": HELPER},
        {"a": 3, "b": 3},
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


@pytest.mark.parametrize(
    ("names", "message", "rows_by_depth"),
    [
        (["a/x.ipynb", "a/y.ipynb", "b/z.ipynb"], "a holds one lab more than once", {1: 2, 2: 3}),
        (["a/x", "b/x", "c/x", "more/d/x", "more/e/x"], "more holds one lab", {1: 4}),
        (["a", "b", "c", "more/d", "more/e"], "more holds one lab", {2: 5}),
        (["ada.ipynb", "ada (1).ipynb"], "may be a second file of ada", {1: 2}),
        (["lab_7_1_ada.ipynb", "lab_7_2_bo.ipynb"], "may be several students'", {}),
    ],
)
@pytest.mark.slow
def test_what_is_ambiguous_stops_the_marking(
    tmp_path, capsys, names, message, rows_by_depth, grade
):
    folder = lay_out(tmp_path / "in", dict.fromkeys(names, SOLVED))
    assert main(["grade", str(folder), "--out", str(tmp_path / "m.csv")]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "m.csv").exists()
    assert {depth: len(grade(folder, "--depth", depth)) for depth in rows_by_depth} == rows_by_depth


def test_the_file_that_was_passed_over_is_named(grade, tmp_path, capsys):
    grade(lay_out(tmp_path / "in", {"a/x.ipynb": SOLVED, "a/x-Copy1.ipynb": SPOILT, "b/x": BLANK}))
    assert "x.ipynb was preferred to x-Copy1.ipynb" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name",
    [
        "marks.csv",
        "marks-summary.html",
        "marks-feedback/ada.html",
        "marks-by-hand.csv",
        "marks-gradebook.csv",
        "marks-feedback",
    ],
)
def test_only_earlier_outputs_are_replaced(tmp_path, snapshot, name):
    before = snapshot(lay_out(tmp_path, {"in/ada.ipynb": BLANK, name: b"student,midterm\nada,88"}))
    assert main(["grade", str(tmp_path / "in"), "--out", str(tmp_path / "marks.csv")]) == 1
    assert snapshot(tmp_path) == before


def test_pages_of_an_earlier_marking_do_not_linger(grade, tmp_path):
    grade(lay_out(tmp_path / "in", {"ada.ipynb": BLANK, "bo.ipynb": BLANK}))
    (tmp_path / "in/bo.ipynb").unlink()
    (tmp_path / "marks-feedback/mine.html").write_text("Dear all")
    grade(tmp_path / "in")
    assert {path.stem for path in (tmp_path / "marks-feedback").iterdir()} == {"ada", "mine"}


def test_feedback_may_leave_out_what_hints_at_the_solution(grade, tmp_path):
    work = SOLVED.replace(b"return without_label + scale", b"return with_label + scale")
    for flags in [], ["--no-explanations"]:
        grade(lay_out(tmp_path / "in", {"ada.ipynb": work}), *flags)
        page = (tmp_path / "marks-feedback/ada.html").read_text(encoding="utf-8")
        assert ("1 too far" in page) == (not flags) and "without_label + scale" not in page
        assert "A stored output says that guide passed" in page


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
    assert grade(lay_out(tmp_path / "in", {"a": SOLVED, "b": BLANK}))["a"]["score"] == ""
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


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_pages_fit_a_phone(grade, tmp_path):
    from playwright.sync_api import sync_playwright

    grade(lay_out(tmp_path / "in", {f"{'long' * 20}.ipynb": SPOILT, "bo.ipynb": OTHER}))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700}, is_mobile=True)
        for path in tmp_path.rglob("*.html"):
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            assert all(
                x.bounding_box()["width"] > 150 for x in page.locator("td:first-child").all()
            )
