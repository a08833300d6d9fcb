"""Where a notebook installs the course from, and the link that opens it on Colab."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gentools_classroom.questions import text_of

GITHUB = re.compile(
    r"(?:git\+)?https://(?:www\.)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?(?:(?:@|/tree/)([\w./-]+?))?/?"
)


def install_source(source: str) -> str:
    """What the set-up cell gives to pip. An address copied from GitHub's pages will do."""
    if found := GITHUB.fullmatch(source):
        return f"https://github.com/{found[1]}" + (f"@{found[2]}" if found[2] else "")
    if not (source.endswith(".whl") or re.fullmatch(r"[a-z+]+://\S+", source)):
        raise ValueError(
            f"--source is a git URL that starts like https://, or a .whl, not {source!r}"
        )
    return source


def colab_link(source: str, notebook: Path, out: Path) -> str | None:
    """For a notebook that will be pushed to `source`, from where it lies in this checkout."""
    if not (found := GITHUB.fullmatch(source)):
        return None
    out = out.resolve()
    root = next(
        (folder for folder in (out, *out.parents) if (folder / ".git").exists()), out.parent
    )
    place = (
        f"{found[1]}/blob/{found[2] or 'main'}/{notebook.resolve().relative_to(root).as_posix()}"
    )
    return f"https://colab.research.google.com/github/{quote(place)}"


def fill_in(notebook: Any, source: str, link: str | None) -> None:
    """Put the source in the set-up cell, and any link at the top."""
    setting = f"SOURCE = {json.dumps(source, ensure_ascii=False)}"
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            text = re.sub('(?m)^SOURCE = ""', lambda _: setting, text_of(cell))
            cell["source"] = text.splitlines(keepends=True)
    if link is not None:
        cell = {"cell_type": "markdown", "metadata": {}, "source": [f"[Open in Colab]({link})"]}
        notebook["cells"].insert(
            0, cell | ({"id": "colab"} if notebook["nbformat_minor"] >= 5 else {})
        )
