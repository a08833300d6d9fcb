"""A stored notebook as the blocks that a reader sees. Its page and its slides are made of these."""

import re
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import nbformat

from gentools_classroom.handouts import BLANK, SOLUTION, is_for_learners
from gentools_classroom.questions import ANSWER, Cell

# Lines about the run, and not its results: whose code was used, and progress bars.
CHATTER = re.compile(r"^(Using your \w+\.|.*% \|.*\|.* left.*)$\n?", re.MULTILINE)
PARAGRAPH = re.compile(r"<details>.*?</details>|```.*?```|\S.*?(?=\n\n|\Z)", re.DOTALL)


class Block(NamedTuple):
    kind: Literal["prose", "code", "exercise", "printed", "figure", "not-stored"]
    text: str = ""  # for a figure, the name of its file
    image: bytes = b""


class Lesson(NamedTuple):
    name: str
    blocks: list[Block]

    @property
    def title(self) -> str:
        return self.blocks[0].text.removeprefix("# ")


def read_lesson(path: Path, solutions: bool) -> Lesson:
    """Without `solutions`, it has no answer to an exercise, a question or the challenge."""
    opening, _set_up, *rest = nbformat.read(path, 4).cells
    shown = (cell for cell in (opening, *rest) if solutions or is_for_learners(cell))
    blocks = [block for cell in shown for block in _blocks(cell, path.stem, solutions)]
    return Lesson(path.stem, blocks)


def _blocks(cell: Cell, lab: str, solutions: bool) -> Iterator[Block]:
    source = cell["source"]
    if cell["cell_type"] == "markdown":
        source = re.sub("<!--.*?-->\n?", "", source if solutions else ANSWER.sub("", source))
        yield from (Block("prose", text.strip()) for text in PARAGRAPH.findall(source))
    elif SOLUTION.search(source):
        yield Block("exercise", source if solutions else SOLUTION.sub(BLANK, source))
    else:
        yield Block("code", source)
        if "not-stored" in cell["metadata"].get("tags", []):
            yield Block("not-stored")
        for number, output in enumerate(cell["outputs"]):
            data = output.get("data", {})
            if kind := next((name for name in data if name.startswith("image/")), None):
                name = f"{lab}-{cell['id']}-{number}.{kind.removeprefix('image/')}"
                yield Block("figure", name, b64decode(data[kind]))
            elif text := CHATTER.sub("", output.get("text") or data["text/plain"]).strip("\r\n"):
                yield Block("printed", text)
