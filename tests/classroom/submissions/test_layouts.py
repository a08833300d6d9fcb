"""Folders and zips as learning platforms make them, and files as students name them."""

import io
import json
import shutil
import zipfile

import pytest

from gentools_classroom.submissions import reading


def notebook(source):
    return json.dumps({"cells": [{"source": source}]}).encode()


# One exercise from each of two labs is enough to tell whose work is whose.
GUIDE = "def guide(with_label, without_label, scale):\n    "
SOLVED = notebook(GUIDE + "return without_label.lerp(with_label, scale)")
WRONG = notebook(GUIDE + "return with_label")
BLANK = notebook(GUIDE + "raise NotImplementedError")
HELPED = notebook(GUIDE + "from mine import mix; return mix(without_label, with_label, scale)")
OTHER = notebook("def log_snr(alpha_bar):\n    return alpha_bar.logit()")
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
        {"ada": 1, "bo": 0},
    ),
    "wrapped": ({"lab/ada.ipynb": SOLVED, "lab/bo.ipynb": BLANK}, {"ada": 1, "bo": 0}),
    "one student": ({"ada/lab.ipynb": SOLVED}, {"ada": 1}),
    "one student with two labs": (
        {
            "ada/00_quickstart (1).ipynb": SOLVED,
            "ada/02_schedulers.ipynb": OTHER,
            "ada/notes.pdf": b"?",
        },
        {"ada": 2},
    ),
    "a numbered class": (
        {"lab/01_ada.ipynb": SOLVED, "lab/02_bo.ipynb": BLANK},
        {"01_ada": 1, "02_bo": 0},
    ),
    "wrapped, with the handout": (
        {"lab/ada/a.ipynb": SOLVED, "lab/00_quickstart.ipynb": BLANK},
        {"ada": 1, "00_quickstart": 0},
    ),
    "a zip each": ({"ada.zip": zipped("w/lab.ipynb", SOLVED), "bo.pdf": b"?"}, {"ada": 1, "bo": 0}),
    "a fresh copy beside the work": (
        {"a/x.ipynb": SOLVED, "a/z.ipynb": BLANK, "b/z": b""},
        {"a": 1, "b": 0},
    ),
    "Canvas": (
        {
            "kingada_LATE_1234_99887_00_quickstart-1.ipynb": SOLVED,
            "kingada_1234_99881_a.pdf": b"",
            "kingada_5678_99888_00_quickstart.ipynb": BLANK,
        },
        {"kingada 1234": 1, "kingada 5678": 0},
    ),
    "Moodle": (
        {
            "Zoë Ng_71_assignsubmission_file_/a.ipynb": SOLVED,
            "李明_72_assignsubmission_file_a.ipynb": BLANK,
        },
        {"Zoë Ng 71": 1, "李明 72": 0},
    ),
    "Blackboard": (
        {
            "00_quickstart_ak1_attempt_2026-10-01-09-30-00_my_lab.ipynb": SOLVED,
            "00_quickstart_ak1_attempt_2026-10-01-09-30-00.txt": b"Name:",
            "00_quickstart_j_ak1_attempt_2026-10-01-09-31-00_my_lab.ipynb": BLANK,
        },
        {"ak1": 1, "j_ak1": 0},
    ),
    "sections": (
        {"a/ada/x.ipynb": SOLVED, "a/bo/x.ipynb": BLANK, "b/cy/x.ipynb": SOLVED, "b/cy/y.pdf": b""},
        {"ada": 1, "bo": 0, "cy": 1},
    ),
    "sections of files": (
        {"sec1/ada.ipynb": SOLVED, "sec1/bo.ipynb": BLANK, "sec2/cy.ipynb": SOLVED},
        {"ada": 1, "bo": 0, "cy": 1},
    ),
    "namesakes in two sections": (
        {"a/li/x.ipynb": SOLVED, "a/bo/x.ipynb": BLANK, "b/li/x.ipynb": BLANK},
        {"a/li": 1, "bo": 0, "b/li": 0},
    ),
    "a folder a week": (
        {f"week{n}/{who}/x.ipynb": x for n, x in enumerate([SOLVED, OTHER]) for who in "ab"},
        {"a": 2, "b": 2},
    ),
    "a file a lab": (
        {
            f"{who}_{n}.ipynb": x
            for n, x in [("00_quickstart", SOLVED), ("02_schedulers", OTHER)]
            for who in "ab"
        },
        {"a": 2, "b": 2},
    ),
    "wrapped twice": ({"x/y/ada/a.ipynb": SOLVED, "x/y/bo/a.ipynb": BLANK}, {"ada": 1, "bo": 0}),
    "a zip a section": (
        {
            "a.zip": zipped("ng_1_7_a.ipynb", SOLVED),
            "b/li_2_8_a.ipynb": BLANK,
            "b/wu_3_9_a.ipynb": BLANK,
        },
        {"ng 1": 1, "li 2": 0, "wu 3": 0},
    ),
    "a folder of late work": (
        dict.fromkeys(
            ["a/x.ipynb", "b/mine/x.ipynb", "c/x.ipynb", "late/d/x.ipynb", "late/e/x.ipynb"], SOLVED
        ),
        dict.fromkeys("abcde", 1),
    ),
    "a folder a lab": (
        {
            "lab0/a.ipynb": SOLVED,
            "lab0/b.ipynb": SOLVED,
            "lab3/a.ipynb": OTHER,
            "lab3/c.ipynb": OTHER,
        },
        {"a": 2, "b": 1, "c": 1},
    ),
    "one untidy student": (
        dict.fromkeys(["a/x.ipynb", "a/y.ipynb", "b/x.ipynb", "c/x.ipynb"], SOLVED),
        dict.fromkeys("abc", 1),
    ),
    "folders of files like Canvas": (
        {"ada/hw_2_1_x.ipynb": SOLVED, "bo/hw_2_1_x.ipynb": BLANK},
        {"ada": 1, "bo": 0},
    ),
    "drafts": (
        {
            "ada/draft.ipynb": BLANK,
            "ada/old/v2.ipynb": SOLVED,
            "ada/final.ipynb": SOLVED,
            "bo/a.ipynb": BLANK,
        },
        {"ada": 1, "bo": 0},
    ),
    "a copy beside the original": (
        {"ada.ipynb": SOLVED, "ada-Copy1.ipynb": WRONG, "j.doe": BLANK, "j.ng": SOLVED},
        {"ada": 1, "j.doe": 0, "j.ng": 1},
    ),
    "downloaded one by one": (
        {"00_quickstart.ipynb": SOLVED, "00_quickstart (1).ipynb": BLANK},
        {"00_quickstart": 1, "00_quickstart (1)": 0},
    ),
    "Canvas, anonymous": (
        {
            "anon_Ab3xZ_7_a.ipynb": SOLVED,
            "anon_Ab3xZ_8_a.pdf": b"",
            "LATE_anon_12345_9_a.ipynb": BLANK,
        },
        {"anon Ab3xZ": 1, "anon 12345": 0},
    ),
    "Canvas, sent again": (
        {"ng_7_99_a.ipynb": WRONG, "ng_LATE_7_100_a-1.ipynb": SOLVED, "ng_7_text.html": b""},
        {"ng 7": 1},
    ),
    "only like Canvas": (
        {"lab_2026_11_ada.ipynb": SOLVED, "lab_2026_11_bo.ipynb": BLANK},
        {"lab_2026_11_ada": 1, "lab_2026_11_bo": 0},
    ),
    "helpers": (
        {
            "ng_7_1_a.ipynb": HELPED,
            "ng_7_2_mine-1.py": HELPER,
            "bo/work/a.ipynb": HELPED.replace(b"from mine", b"from lib.mine"),
            "bo/work/lib/mine.py": b"from other import mix",
            "bo/work/other.py": HELPER,
        },
        {"ng 7": 1, "bo": 1},
    ),
    "a helper for all": (
        {"a.ipynb": HELPED, "b.ipynb": HELPED, "mine.py": HELPER},
        {"a": 1, "b": 1},
    ),
    "Gradescope": (
        {"export/submission_1/a.ipynb": SOLVED, "export/submission_metadata.yml": b"a: 1"},
        {"submission_1": 1},
    ),
    "a class list beside the submissions": (
        {"submissions/ada/a.ipynb": SOLVED, "submissions/bo/a.ipynb": BLANK, "list.txt": b"ada"},
        {"ada": 1, "bo": 0},
    ),
    "a class list among the folders": (
        {"ada/a.ipynb": SOLVED, "bo/essay.pdf": b"?", "Roster.CSV": b"id", "task.pdf": b"?"},
        {"ada": 1, "bo": 0},
    ),
    "a class list among the files": (
        {"ada.ipynb": SOLVED, "bo.docx": zipped("word/document.xml", ""), "grades.xlsx": b"?"},
        {"ada": 1, "bo": 0},
    ),
    "a class list among the uploads": (
        {"ng_7_1_a.ipynb": SOLVED, "li_8_2_results.csv": b"?", "notes.txt": b"?"},
        {"ng 7": 1, "li 8": 0},
    ),
    "scripts": (
        {"ada.py": b"import torch\n" + GUIDE.encode() + b"return 0", "bo": SOLVED},
        {"ada": 0, "bo": 1},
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
    grade, refusal, tmp_path, names, message, rows_by_depth
):
    folder = lay_out(tmp_path / "in", dict.fromkeys(names, SOLVED))
    assert message in refusal(folder)
    assert {depth: len(grade(folder, "--depth", depth)) for depth in rows_by_depth} == rows_by_depth


def test_every_file_that_was_not_marked_is_named(grade, tmp_path, capsys):
    files = {"a/x.ipynb": SOLVED, "a/x-Copy1.ipynb": WRONG, "b/x": BLANK, "roster.csv": b"a,b"}
    assert list(grade(lay_out(tmp_path / "in", files))) == ["a", "b"]
    printed = capsys.readouterr().out
    assert "x.ipynb was preferred to x-Copy1.ipynb" in printed
    assert "Files of no student (1):\n  roster.csv" in printed


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.ipynb", SOLVED[:-9], "x.ipynb is damaged"),
        ("x.ipynb.txt", b"", "x.ipynb.txt is damaged"),
        ("x.zip", zipped("x.ipynb", SOLVED)[:-9], "x.zip could not be opened"),
        ("x.zip", zipped("x.ipynb", SOLVED).replace(b"guide", b"GUIDE"), "x.ipynb could not be"),
        ("x.ipynb", SOLVED + b" " * 1000, "x.ipynb is over the limit"),
    ],
    ids=["cut short", "empty", "a zip cut short", "a changed byte", "too large"],
)
def test_a_file_that_cannot_be_read_is_named_and_gets_no_zero(
    grade, tmp_path, monkeypatch, name, content, message
):
    monkeypatch.setattr(reading, "LARGEST_FILE", 1000)
    files = {f"a/{name}": content, "a/00_quickstart.ipynb": BLANK, "b/x.ipynb": BLANK}
    rows = grade(lay_out(tmp_path / "in", files))
    assert (rows["a"]["guide"], rows["a"]["score"], rows["b"]["score"]) == ("unjudged", "", "0")
    assert message in (tmp_path / "marks-feedback/a.html").read_text(encoding="utf-8")


def test_a_large_checkpoint_does_not_hold_up_a_mark(grade, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "LARGEST_FILE", 1000)
    files = {"a/x.ipynb": BLANK, "a/model.pt": bytes(2000), "b/x.ipynb": BLANK}
    assert grade(lay_out(tmp_path / "in", files))["a"]["score"] == "0"
