"""Model answers in Markdown cells, and the replies that take their place."""

import json

import pytest

from gentools_classroom.handouts import to_hand_in
from gentools_classroom.labs import Lab
from gentools_classroom.questions import PROMPT, markdown_cell, replies_in, text_of

MARKED = "Why?\n\n<!-- BEGIN SOLUTION -->\nSECRET\n<!-- END SOLUTION -->"
INNER = "<details><summary>Proof</summary>SECRET</details>"


def solved(*texts):
    cells = [markdown_cell(text) for text in texts]
    return json.dumps({"metadata": {}, "cells": cells}).encode()


@pytest.mark.parametrize(
    "fold",
    [
        f"<details><summary>Answer</summary>SECRET {INNER} SECRET {INNER} SECRET</details>",
        f"<details><summary>Answer</summary><details>{INNER} SECRET</details> SECRET</details>",
        f"<details><summary>Answer</summary>{INNER.replace('Proof', 'Answer')} SECRET</details>",
        f"<details><summary>Answer</summary>{MARKED} SECRET</details>",
        '<DETAILS open>\n<summary class="a"> <b>Answer:</b> </summary>SECRET</DETAILS >',
    ],
    ids=["two inside", "three deep", "an answer inside", "markers inside", "decorated"],
)
def test_a_fold_is_removed_whole_and_the_text_around_it_stays(fold):
    hint = "<details><summary>Hint</summary>Think.</details>"
    cells = to_hand_in("lab", solved(f"First {hint}\n\n{fold}\n\nSecond\n\n{fold} End"))["cells"]
    text = "".join(text_of(cell) for cell in cells)
    assert "SECRET" not in text
    assert all(kept in text for kept in ("First", hint, "Second", "End"))
    assert replies_in(cells) == {"lab question 1": "", "lab question 2": ""}


@pytest.mark.parametrize(
    "text",
    [
        "<!-- BEGIN SOLUTION -->\nSECRET",
        "SECRET\n<!-- end solution -->",
        "=== BEGIN MARK SCHEME ===\nSECRET\n=== END MARK SCHEME ===",
        "**SOLUTION:** SECRET",
        "<details><summary>Answer</summary>It goes on in the next cell.",
        "<details><summary>Answer</summary>Write `</details>`. SECRET</details>",
    ],
)
def test_an_answer_whose_end_is_unclear_is_refused(tmp_path, text):
    (tmp_path / "mine.ipynb").write_bytes(solved(MARKED, text))
    with pytest.raises(ValueError, match="cell 2: an answer would leak"):
        Lab.read(tmp_path / "mine.ipynb", known_exercises=())


def test_a_reply_is_found_however_the_cells_were_edited():
    def reply(*sources):
        return replies_in([{"source": source} for source in sources])["q 1"]

    begin, end = "Why? <!-- BEGIN REPLY: q 1 -->", "<!-- END REPLY --> Next"
    assert reply(begin, PROMPT, end) == ""
    assert reply(begin, f"{PROMPT} So.", "x = 1", end) == "So.\n\nx = 1"
    assert reply(f"{begin} So.", end) == "So."
    assert reply(begin, "So.", "Next") == "So."
    assert reply(begin, "So.", end, begin, PROMPT, end) == "So."
