"""The bundle for Gradescope, run by otter-grader where gentools is not installed."""

import json
import os
import subprocess
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from gentools._places import NOTEBOOKS
from gentools_classroom.assigning.gradescope import make_bundle
from gentools_classroom.rubric import Rubric

pytestmark = [pytest.mark.slow, pytest.mark.posix]

STORED = Path(__file__).parents[1] / "stored/format-2"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "bundle.zip"
    path.write_bytes(make_bundle("00_quickstart", Rubric.read(STORED / "rubric.yaml")))
    return path


@pytest.fixture
def bare_python(tmp_path, monkeypatch):
    """A Python with this one's libraries, but without gentools and without the checkout."""
    venv.create(tmp_path / "venv", symlinks=True)
    libraries = next(tmp_path.glob("venv/lib/*/site-packages"))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "gentools" not in entry.name:
            (libraries / entry.name).symlink_to(entry)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "venv/bin"), prepend=os.pathsep)

    python = tmp_path / "venv/bin/python"
    for package in ("gentools", "gentools_classroom"):
        command = [python, "-c", f"import {package}"]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 1
    return python


def test_it_has_the_notebooks_without_outputs_and_nothing_large(bundle):
    with zipfile.ZipFile(bundle) as archive:
        names = archive.namelist()
        for path in NOTEBOOKS.glob("*.ipynb"):
            cells = json.loads(archive.read(f"gentools/assets/notebooks/{path.name}"))["cells"]
            assert cells and not any(cell.get("outputs") for cell in cells)
    assert {"setup.sh", "run_autograder", "rubric.yaml"} <= set(names)
    assert not any("publishing" in name or name.endswith(".safetensors") for name in names)


@pytest.mark.extended
def test_unpacked_as_on_gradescope_it_marks_with_only_its_own_code(bundle, bare_python, tmp_path):
    root = tmp_path / "autograder"
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(root / "source")
    for name in ("submission", "results"):
        (root / name).mkdir()
    (root / "submission_metadata.json").write_text("{}")
    work = json.loads((STORED / "submissions/mistaken.ipynb").read_bytes())
    work["cells"].insert(0, work["cells"][0] | {"id": "loop", "source": "while True: pass"})
    (root / "submission/Untitled.ipynb").write_text(json.dumps(work))

    # This is what `run_otter.py` does, except that Gradescope's folder is `/autograder`.
    program = f"from otter.run.run_autograder import main; main({str(root)!r})"
    (root / "source/run_here.py").write_text(program)
    command = [bare_python, root / "source/run_here.py"]
    process = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stderr

    tests = json.loads((root / "results/results.json").read_bytes())["tests"]
    tests = {test["name"]: test for test in tests if "score" in test}
    assert {name: test["score"] for name, test in tests.items()} == {
        "add_noise": 1,
        "clean_from_v": 1,
        "guide": 0,
        "sampling_loop": 3,  # It calls the wrong `guide`, which costs marks only once.
        "mended_start": 1,
    }
    assert "1 too far" in tests["guide"]["output"]
    assert {test["visibility"] for test in tests.values()} == {"after_published"}
