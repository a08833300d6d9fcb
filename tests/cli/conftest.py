from typing import NamedTuple

import pytest

from gentools.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def gentools(capsys, monkeypatch, tmp_path):
    """Runs a command line in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
