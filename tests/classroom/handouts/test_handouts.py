import re

import nbformat
import pytest
import torch

from gentools._places import NOTEBOOKS
from gentools.course import check
from gentools.course.catalogue import EXERCISES
from gentools_classroom.handouts import hand_out

NAMES = sorted(path.name for path in NOTEBOOKS.glob("*.ipynb"))
WITH_EXERCISES = [name for name in NAMES if b"# BEGIN SOLUTION" in (NOTEBOOKS / name).read_bytes()]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    hand_out(folder)
    return folder


def code(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def printed(notebook):
    return "".join(output.get("text", "") for cell in code(notebook) for output in cell.outputs)


def test_work_is_never_overwritten_and_a_deleted_notebook_comes_back(tmp_path):
    first, *_ = hand_out(tmp_path / "my course")
    fresh = first.read_bytes()
    first.write_text("my answers")
    hand_out(tmp_path / "my course")
    assert first.read_text() == "my answers"
    first.unlink()
    hand_out(tmp_path / "my course")
    assert first.read_bytes() == fresh


def test_the_solved_notebooks_pass_every_exercise():
    text = "".join(printed(nbformat.read(NOTEBOOKS / name, 4)) for name in NAMES)
    assert [name for name in EXERCISES if f"✓ {name}" not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_EXERCISES)
def test_a_handout_lacks_only_the_answers_and_our_entry(name, course):
    handout, solved = (nbformat.read(folder / name, 4) for folder in (course, NOTEBOOKS))
    nbformat.validate(handout)
    assert not any(cell.outputs or "SOLUTION" in cell.source for cell in code(handout))

    kept = [cell for cell in code(solved) if "our-entry" not in cell.metadata.get("tags", [])]
    assert len(kept) == len(code(solved)) - 1
    pairs = zip(code(handout), kept, strict=True)
    blanks = [ours.source for ours, theirs in pairs if ours.source != theirs.source]
    assert len(blanks) == sum("BEGIN SOLUTION" in cell.source for cell in code(solved))
    assert all("raise NotImplementedError" in blank for blank in blanks)


@pytest.mark.extended
@pytest.mark.parametrize("name", WITH_EXERCISES)
def test_the_check_of_each_blank_says_that_it_is_not_written(name, course, capsys):
    cells = code(nbformat.read(course / name, 4))
    blanks = [cell.source for cell in cells if "replace this line" in cell.source]
    assert blanks
    for blank in blanks:
        exec(blank, {"check": check, "torch": torch, "nn": torch.nn})
        assert "Not written yet" in capsys.readouterr().out


def test_the_index_comes_too_with_a_picture_for_every_notebook(course):
    links = re.findall(r"\]\(([^)]+)\)", (course / "README.md").read_text(encoding="utf-8"))
    assert all((course / link).is_file() for link in links)
    assert {*NAMES, *(f"pictures/{name[:2]}.png" for name in NAMES)} <= set(links)
