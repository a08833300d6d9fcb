"""The Python examples in the released manual still run, exactly as they were written."""

import re
import subprocess

import pytest

from gentools._places import PACKAGE

RELEASE = "cbefa04"
PAGES = ["data", "diffusers", "diffusion", "families", "noise", "parts", "scale", "scores"]
PAGES += ["steps-and-text", "text", "training"]


def examples_of(page):
    command = ["git", "show", f"{RELEASE}:docs/{page}.md"]
    shown = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, encoding="utf-8")
    if shown.returncode:
        pytest.skip(f"needs a clone whose history holds {RELEASE}")
    return re.findall(r"```python\n(.*?)```", shown.stdout, re.DOTALL)


@pytest.mark.extended
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = examples_of(page)
    assert examples
    for code in examples:
        exec(code, {})
