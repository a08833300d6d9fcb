"""Written questions: a model answer in a solved notebook, and a place to reply in a handout.

A model answer is in a Markdown cell, in one of two forms:

    <!-- BEGIN SOLUTION --> ... <!-- END SOLUTION -->     is worth a point
    <details><summary>Answer</summary> ... </details>     is folded, and is worth no points

The questions of a lab are numbered in order, and have names like `00_quickstart question 2`.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

Cell = dict[str, Any]  # A cell of a notebook, as it is stored in the file.

# A marker is an HTML comment, or a line such as `### BEGIN SOLUTION` or `=== END SOLUTION ===`.
_MARKER = r"(?:<!--\s*{words}\s*-->|^[ \t]*(?:#+|=+) *{words}[ =\r]*$)"
_FLAGS = re.DOTALL | re.MULTILINE | re.IGNORECASE
_BEGIN_MARKER = _MARKER.format(words="BEGIN SOLUTION")
_END_MARKER = _MARKER.format(words="END SOLUTION")
_ANY_MARKER = re.compile(f"{_BEGIN_MARKER}|{_END_MARKER}", _FLAGS)

# The title of a fold may have emphasis and a colon, as in `<summary><b>Answer:</b></summary>`.
_DECORATION = r"(?:[\s*_:.]|</?(?:b|i|em|strong)>)*"
_FOLD_START = rf"<details\b[^>]*>\s*<summary\b[^>]*>{_DECORATION}Answer{_DECORATION}</summary>"
_FOLD_TAG = re.compile(r"<details\b[^>]*>|(?P<closing></details\s*>)", _FLAGS)
_ANSWER_START = re.compile(f"(?P<marked>{_BEGIN_MARKER}.*?{_END_MARKER})|{_FOLD_START}", _FLAGS)

# In a handout, these two comments enclose the place for a student's reply.
BEGIN_REPLY = "<!-- BEGIN REPLY: {} -->"
END_REPLY = "<!-- END REPLY -->"
PROMPT = "*Write your answer here.*"


class ModelAnswer(NamedTuple):
    """The place of a model answer in the text of a cell, including its markers or its fold."""

    start: int
    end: int
    has_markers: bool  # False if the answer is only folded.


def model_answers_in(text: str) -> Iterator[ModelAnswer]:
    """Find the model answers in the text of a Markdown cell. A fold may contain other folds."""
    position = 0
    while found := _ANSWER_START.search(text, position):
        has_markers = found["marked"] is not None
        end = found.end() if has_markers else _end_of_fold(text, found.start())
        yield ModelAnswer(found.start(), end, has_markers)
        position = end


def _end_of_fold(text: str, start: int) -> int:
    """Return where the fold that opens at `start` ends. An unclosed fold ends with the text."""
    depth = 0
    for tag in _FOLD_TAG.finditer(text, start):
        depth += -1 if tag["closing"] else 1
        if depth == 0:
            return tag.end()
    return len(text)


def has_unbalanced_answer_fold(text: str) -> bool:
    """Return whether the text has a folded answer, and it is unclear where that fold ends."""
    if all(answer.has_markers for answer in model_answers_in(text)):
        return False
    tags = list(_FOLD_TAG.finditer(text))
    closing = [tag for tag in tags if tag["closing"]]
    return len(tags) != 2 * len(closing)


def without_model_answers(text: str) -> str:
    """Return the text of a Markdown cell with its model answers removed."""
    for answer in reversed(list(model_answers_in(text))):
        text = text[: answer.start] + text[answer.end :]
    return text


def without_markers(answer: str) -> str:
    """Return a model answer without its BEGIN SOLUTION and END SOLUTION markers."""
    return _ANY_MARKER.sub("", answer)


def questions_in(lab: str, cells: list[Cell]) -> dict[str, bool]:
    """Return the name of each question, and whether its model answer is between markers."""
    questions: dict[str, bool] = {}
    for cell in cells:
        for answer in _answers_of(cell):
            questions[question_name(lab, len(questions) + 1)] = answer.has_markers
    return questions


def with_reply_cells(
    lab: str, cells: list[Cell], make_reply_cell: Callable[[str, str], Cell]
) -> list[Cell]:
    """Replace each model answer with the cell `make_reply_cell(question name, model answer)`.

    The comments that enclose a reply go into the cells before and after it. So a student may
    delete the reply's cell, or add more cells, and the reply can still be found.
    """
    result = []
    number = 0
    for cell in cells:
        answers = _answers_of(cell)
        if not answers:
            result.append(cell)
            continue

        text = text_of(cell)
        pieces = []
        position = 0
        opening = ""
        for answer in answers:
            number += 1
            name = question_name(lab, number)
            question = text[position : answer.start].strip()
            pieces.append(markdown_cell(f"{opening}{question}\n\n{BEGIN_REPLY.format(name)}"))
            pieces.append(make_reply_cell(name, text[answer.start : answer.end]))
            position = answer.end
            opening = f"{END_REPLY}\n\n"
        # A cell with only a comment would look empty, so it gets a horizontal rule.
        pieces.append(markdown_cell(opening + (text[position:].strip() or "---")))
        _share_id_and_attachments(cell, pieces)
        result.extend(pieces)
    return result


def _share_id_and_attachments(original: Cell, pieces: list[Cell]) -> None:
    """Give each piece of a cell an id of its own, and only the attachments that it refers to."""
    attachments = original.get("attachments", {})
    for number, piece in enumerate(pieces):
        used = {name: data for name, data in attachments.items() if name in text_of(piece)}
        if used:
            piece["attachments"] = used
        if "id" in original:
            piece["id"] = f"{original['id'][:56]}-{number}"  # An id has at most 64 characters.


def replies_in(cells: list[Cell]) -> dict[str, str]:
    """Return what a student wrote for each question. An unanswered question has empty text.

    If the comment that ends a reply has been deleted, the reply is the one next cell.
    """
    begin = re.compile(BEGIN_REPLY.format("(.+?)"))
    texts = [text_of(cell) for cell in cells]
    replies: dict[str, str] = {}
    for number, text in enumerate(texts):
        found = begin.search(text)
        if found is None:
            continue
        later_texts = texts[number + 1 :]
        rest = "\n\n".join([text[found.end() :], *later_texts])
        before_next_question = begin.split(rest, maxsplit=1)[0]
        reply, end, _ = before_next_question.partition(END_REPLY)
        if not end:
            reply = later_texts[0] if later_texts else ""
        reply = reply.replace(PROMPT, "").strip()

        name = found[1]
        if reply or name not in replies:  # An empty copy of a question does not erase the reply.
            replies[name] = reply
    return replies


def question_name(lab: str, number: int) -> str:
    """Return the name that a rubric uses for a lab's question. The first has the number 1."""
    return f"{lab} question {number}"


def is_question(name: str) -> bool:
    """Return whether a name in a rubric is that of a written question, and not of an exercise."""
    return not name.isidentifier()


def markdown_cell(text: str) -> Cell:
    """Make a Markdown cell with this text."""
    source = text.lstrip().splitlines(keepends=True)
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def text_of(cell: Cell) -> str:
    """Return the source of a cell, which a file may store as one string or as a list of lines."""
    return "".join(cell["source"])


def _answers_of(cell: Cell) -> list[ModelAnswer]:
    if cell["cell_type"] == "code":
        return []
    return list(model_answers_in(text_of(cell)))
