"""Each blank handout in a real kernel, with every cell run twice, and with the stop button."""

import os
import re

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from gentools._places import NOTEBOOKS
from gentools_classroom.handouts import without_answers

pytestmark = [pytest.mark.slow, pytest.mark.posix]
LABS = sorted(NOTEBOOKS.glob("*.ipynb"))
TRAINING = [path for path in LABS if re.search(rb"(progress|loss)_bar\(", path.read_bytes())]


@pytest.fixture
def run(tmp_path):
    """Run a cell, pressing stop once it has printed `stop_at`. Gives its text and its errors."""
    quiet = {"GENTOOLS_PROFILE": "ci", "GENTOOLS_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}
    places = {"GENTOOLS_RUNS": str(tmp_path / "runs"), "HF_HUB_CACHE": str(tmp_path / "hub")}
    manager, client = start_new_kernel(env=os.environ | quiet | places, cwd=tmp_path)

    def run(source, stop_at=None):
        text, errors = [], []

        def heard(message):
            nonlocal stop_at
            text.append(message["content"].get("text", ""))
            if message["msg_type"] == "error":
                errors.append(message["content"])
            if stop_at and re.search(stop_at, text[-1]):
                stop_at = manager.interrupt_kernel()

        client.execute_interactive(source, output_hook=heard, stop_on_error=False, timeout=900)
        return "".join(text), errors

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def handout(path):
    notebook = nbformat.reads(without_answers(path.read_bytes()).decode(), 4)
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", LABS, ids=lambda path: path.stem)
def test_it_reaches_the_end_on_the_packages_code_with_every_cell_run_twice(path, run):
    said = ""
    for source in handout(path):
        for _ in range(2):
            text, errors = run(source)
            assert not errors, (source, errors)
            said += text
    assert ("Using the package's" in said) == (b"yours_or_ours" in path.read_bytes())
    assert "Using your" not in said
    assert "Stopped" not in said and "did not finish" not in said


@pytest.mark.parametrize("path", TRAINING, ids=lambda path: path.stem)
def test_stopping_every_training_at_once_gives_results_or_sentences(path, run):
    for source in handout(path):
        text, errors = run(source, stop_at=r"% \|")
        assert all(error["ename"] == "Unexpected" for error in errors), (source, errors)
        assert "% |" not in text or "100% |" in text or "Stopped." in text, (source, text)
