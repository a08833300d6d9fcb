"""Written questions: a model answer in a solved notebook, and a space to reply in a handout."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

Cell = dict[str, Any]
MARKER = r"(?:<!--\s*{0}\s*-->|^[ \t]*(?:#+|=+) *{0}[ =\r]*$)"
MODEL_ANSWER = MARKER.format("BEGIN SOLUTION") + ".*?" + MARKER.format("END SOLUTION")
FOLDED_ANSWER = r"<details>\s*<summary>\s*Answer\s*</summary>.*?</details>"
FLAGS = re.DOTALL | re.MULTILINE | re.IGNORECASE
ANSWER = re.compile(f"({MODEL_ANSWER})|{FOLDED_ANSWER}", FLAGS)
OPENS, CLOSES = "<!-- BEGIN REPLY: {} -->", "<!-- END REPLY -->"
PROMPT = "*Write your answer here.*"


def questions_in(lab: str, cells: list[Cell]) -> dict[str, bool]:
    """Each question's name, and whether its answer is set between markers, not just folded."""
    found = [each for cell in cells if _is_prose(cell) for each in ANSWER.finditer(text_of(cell))]
    return {_named(lab, number): bool(each[1]) for number, each in enumerate(found, start=1)}


def with_spaces(lab: str, cells: list[Cell], space: Callable[[str, str], Cell]) -> list[Cell]:
    """`space(name, answer)` makes the cell that takes each answer's place.

    The markers lie in the cells on either side, so that a student may replace it or add more.
    """
    numbers = count(1)

    def pieces(cell: Cell) -> Iterator[Cell]:
        text, start, before = text_of(cell), 0, ""
        for found in ANSWER.finditer(text):
            name = _named(lab, next(numbers))
            yield prose(f"{before}{text[start : found.start()].strip()}\n\n{OPENS.format(name)}")
            yield space(name, found[0])
            start, before = found.end(), f"{CLOSES}\n\n"
        yield prose(before + (text[start:].strip() or "---"))

    def split(cell: Cell) -> list[Cell]:
        if not (_is_prose(cell) and ANSWER.search(text_of(cell))):
            return [cell]
        parts = list(pieces(cell))
        for number, part in enumerate(parts):
            shown = {n: x for n, x in cell.get("attachments", {}).items() if n in text_of(part)}
            part |= {"attachments": shown} if shown else {}
            part |= {"id": f"{cell['id'][:56]}-{number}"} if "id" in cell else {}
        return parts

    return [part for cell in cells for part in split(cell)]


def replies_in(cells: list[Cell]) -> dict[str, str]:
    """What a student wrote for each question. With its end marker lost, only the next cell."""
    opening, replies = re.compile(OPENS.format("(.+?)")), {}
    texts = [text_of(cell) for cell in cells]
    for number, text in enumerate(texts):
        if found := opening.search(text):
            rest = "\n\n".join([text[found.end() :], *texts[number + 1 :]])
            reply, closed, _ = opening.split(rest, maxsplit=1)[0].partition(CLOSES)
            reply = reply if closed else "".join(texts[number + 1 : number + 2])
            if (reply := reply.replace(PROMPT, "").strip()) or found[1] not in replies:
                replies[found[1]] = reply
    return replies


def prose(text: str) -> Cell:
    return {"cell_type": "markdown", "metadata": {}, "source": text.lstrip().splitlines(True)}


def text_of(cell: Cell) -> str:
    return "".join(cell["source"])


def is_question(name: str) -> bool:
    return not name.isidentifier()


def _named(lab: str, number: int) -> str:
    return f"{lab} question {number}"


def _is_prose(cell: Cell) -> bool:
    return bool(cell["cell_type"] != "code")
