import runpy
from pathlib import Path

import pytest

from gentools.course import checks


@pytest.fixture(scope="session")
def answers_to():
    """A function that returns the names in a lab's file of test answers."""
    loaded = {}

    def answers_to(lab):
        if lab.name not in loaded:
            path = Path(__file__).with_name("answers") / f"{lab.name}.py"
            loaded[lab.name] = runpy.run_path(str(path))
        return loaded[lab.name]

    return answers_to


@pytest.fixture(autouse=True)
def no_hints_given_yet(monkeypatch):
    monkeypatch.setattr(checks, "_hints_given", checks.Counter())
