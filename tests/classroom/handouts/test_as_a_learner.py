"""Each blank handout in a real kernel: with every cell run twice, and with the stop button."""

import os
import re
from contextlib import contextmanager

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from gentools.course.stops import STOPPED
from gentools_classroom.handouts import course_notebooks, without_answers

pytestmark = [pytest.mark.extended, pytest.mark.posix]

LABS = course_notebooks()
TRAINING = [path for path in LABS if re.search(rb"(progress|loss)_bar\(", path.read_bytes())]

# The stop button sends SIGINT. If the test sent it, a short training could end before it arrived.
# So the kernel sends the signal to itself, after the first step under any progress bar.
PRESSED = "The stop button was pressed."
PRESS_STOP_AFTER_ONE_STEP = f"""
def _install():
    import signal
    import gentools.viz

    def stopping(bar):
        def steps(*arguments, **options):
            for step in bar(*arguments, **options):
                yield step
                print({PRESSED!r})
                signal.raise_signal(signal.SIGINT)

        return steps

    gentools.viz.progress_bar = stopping(gentools.viz.progress_bar)
    gentools.viz.loss_bar = stopping(gentools.viz.loss_bar)

_install()
"""


@contextmanager
def kernel(folder):
    """Gives `run(source)`, which runs a cell and returns its printed text and its errors."""
    settings = {"GENTOOLS_PROFILE": "ci", "GENTOOLS_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}
    places = {"GENTOOLS_RUNS": str(folder / "runs"), "HF_HUB_CACHE": str(folder / "hub")}
    manager, client = start_new_kernel(env=os.environ | settings | places, cwd=folder)

    def run(source):
        text, errors = [], []

        def collect(message):
            text.append(message["content"].get("text", ""))
            if message["msg_type"] == "error":
                errors.append(message["content"])

        client.execute_interactive(source, output_hook=collect, stop_on_error=False, timeout=900)
        return "".join(text), errors

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def run(tmp_path):
    with kernel(tmp_path) as run:
        yield run


@pytest.fixture(scope="module")
def run_and_stop(tmp_path_factory):
    """One kernel serves all the labs, which saves importing torch for each."""
    with kernel(tmp_path_factory.mktemp("stopped")) as run:
        assert run(PRESS_STOP_AFTER_ONE_STEP)[1] == []
        yield run


def code_of_handout(path):
    notebook = nbformat.reads(without_answers(path.read_bytes()).decode(), 4)
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", LABS, ids=lambda path: path.stem)
def test_it_reaches_the_end_on_the_packages_code_with_every_cell_run_twice(path, run):
    printed = ""
    for source in code_of_handout(path):
        for _ in range(2):
            text, errors = run(source)
            assert not errors, (source, errors)
            printed += text
    assert ("Using the package's" in printed) == (b"yours_or_ours" in path.read_bytes())
    assert "Using your" not in printed
    assert "Stopped" not in printed and "did not finish" not in printed


@pytest.mark.parametrize("path", TRAINING, ids=lambda path: path.stem)
def test_stopping_every_training_at_once_gives_results_or_sentences(path, run_and_stop):
    assert run_and_stop("%reset -f")[1] == []
    stopped_cells = 0
    for source in code_of_handout(path):
        text, errors = run_and_stop(source)
        assert all(error["ename"] == "Unexpected" for error in errors), (source, errors)
        if PRESSED in text:
            assert text.count(PRESSED) == 1 and STOPPED in text, (source, text)
            stopped_cells += 1
    assert stopped_cells > 0
