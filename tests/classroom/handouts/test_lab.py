"""What `gentools lab` would ask of JupyterLab. `test_installed.py` really starts it."""

import os
from pathlib import Path

import pytest
from jupyterlab.labapp import LabApp

from gentools.cli import main


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """`lab(line)` gives the folder that it would open, and the flags that are passed on."""

    def run(line):
        assert main(["lab", *line.split()]) == 0
        root, *_ = flags = started.pop()
        return Path(root.partition("=")[2]), " ".join(flags[5:])

    monkeypatch.setattr(LabApp, "launch_instance", (started := []).append)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize(
    ("line", "folder", "flags"),
    [
        ("--port 8901", "my-course", "--port 8901"),
        ("--port=8901 week1", "week1", "--port=8901"),
        ("week1 --port 8901 --ip 127.0.0.1", "week1", "--port 8901 --ip 127.0.0.1"),
        ("--no-browser 2027", "2027", "--no-browser"),
        ("--ServerApp.port 8901 week1 -y", "week1", "--ServerApp.port 8901 -y"),
    ],
)
def test_the_value_of_a_flag_is_no_folder(lab, tmp_path, line, folder, flags):
    assert lab(line) == (tmp_path / folder, flags)
    assert [*tmp_path.iterdir()] == [tmp_path / folder]


@pytest.mark.parametrize("within", [".", "pictures"])
def test_from_inside_a_course_it_opens_that_course(lab, monkeypatch, snapshot, within):
    course, _ = lab("week1")
    before = snapshot(course)
    monkeypatch.chdir(course / within)
    assert lab("")[0] == course and snapshot(course) == before


def test_one_stray_handout_does_not_make_a_folder_a_course(lab, tmp_path):
    (tmp_path / "00_quickstart.ipynb").touch()
    assert lab("")[0] == tmp_path / "my-course"


def test_the_device_is_passed_on_to_the_kernels(lab):
    assert lab("--device cpu")[1] == "" and os.environ["GENTOOLS_DEVICE"] == "cpu"


def test_two_folders_are_refused(lab, tmp_path, capsys):
    assert main(["lab", "my", "course"]) == 1
    assert "one folder" in capsys.readouterr().err and not [*tmp_path.iterdir()]
