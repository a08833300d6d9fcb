import nbformat
import pytest
from nbclient import NotebookClient

from gentools._places import NOTEBOOKS
from gentools.course.checks import EXERCISES
from gentools.course.handouts import hand_out

NAMES = sorted(path.name for path in NOTEBOOKS.glob("*.ipynb"))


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


@pytest.mark.parametrize("name", NAMES)
def test_a_handout_has_no_answers_and_still_runs_to_the_end(name, tmp_path, monkeypatch):
    monkeypatch.setenv("GENTOOLS_PROFILE", "ci")
    hand_out(tmp_path)
    notebook = nbformat.read(tmp_path / name, 4)
    nbformat.validate(notebook)
    assert not any(cell.outputs or "SOLUTION" in cell.source for cell in code(notebook))

    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    exercises = (NOTEBOOKS / name).read_text(encoding="utf-8").count("# BEGIN SOLUTION")
    assert printed(notebook).count("Not written yet") == exercises >= 3
