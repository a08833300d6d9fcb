"""The first cell of every notebook, run against stand-ins for pip and for Colab."""

import importlib.util
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest

from gentools._places import NOTEBOOKS
from gentools.course import cifar_or_stand_in


def first_cell(path):
    cells = nbformat.v4.reads(path.read_text(encoding="utf-8")).cells
    return next(cell.source for cell in cells if cell.cell_type == "code")


CELLS = {first_cell(path) for path in NOTEBOOKS.glob("*.ipynb")}


@pytest.fixture
def run(monkeypatch):
    def run(installed, source="", drive=False):
        (cell,), commands = CELLS, []
        cell = cell.replace('SOURCE = ""', f"SOURCE = {source!r}")
        with monkeypatch.context() as patch:
            patch.delenv("GENTOOLS_RUNS", raising=False)
            patch.setattr(subprocess, "run", lambda command, check: commands.append(command[2:]))
            patch.setattr(importlib.util, "find_spec", lambda name: installed or None)
            exec(cell.replace("DRIVE = False", f"DRIVE = {drive}"), names := {})
        return commands, names["RUNS"]

    return run


def test_it_is_the_same_everywhere_and_does_nothing_where_the_kit_is_installed(run):
    assert len(CELLS) == 1
    assert run(installed=True, source="a.whl", drive=True) == ([], Path("runs"))


@pytest.mark.parametrize(
    ("source", "package"),
    [
        ("my kit.whl", "my kit.whl"),
        ("file:///a", "git+file:///a"),
        ("git+file:///a", "git+file:///a"),
    ],
)
def test_it_installs_from_the_source_without_upgrading(run, source, package):
    assert run(installed=False, source=source)[0] == [["pip", "install", "--quiet", package]]


def test_with_no_source_it_says_what_to_do(run):
    with pytest.raises(SystemExit, match="Fill in SOURCE"):
        run(installed=False)


def test_on_colab_runs_can_go_to_drive(run, monkeypatch):
    mounted = []
    colab = SimpleNamespace(drive=SimpleNamespace(mount=mounted.append))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    assert run(installed=True)[1] == Path("runs") and not mounted
    assert run(installed=True, drive=True)[1].is_relative_to(Path(*mounted, "MyDrive"))


def test_offline_the_colour_lesson_says_that_it_uses_a_stand_in(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("GENTOOLS_OFFLINE", "1")
    monkeypatch.setenv("GENTOOLS_DATA", str(tmp_path))
    monkeypatch.delenv("GENTOOLS_CIFAR", raising=False)
    data = cifar_or_stand_in()
    assert "STAND-IN" in capsys.readouterr().out and "stand-in" in data.name
    assert data.shape == (3, 32, 32) and (data.items[:, 0] != data.items[:, 1]).any()
