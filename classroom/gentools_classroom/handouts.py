"""The learner's copy of the course: the solved notebooks, less their answers and outputs."""

import json
import re
from pathlib import Path
from typing import Any

from gentools._files import atomic_write
from gentools._places import NOTEBOOKS
from gentools_classroom.questions import PROMPT, Cell, prose, questions_in, text_of, with_spaces

SOLUTION = re.compile(
    r"^([ \t]*)#+ *BEGIN SOLUTION\s*?\n.*?#+ *END SOLUTION[ \r]*$", re.MULTILINE | re.DOTALL
)
BLANK = r"\1raise NotImplementedError  # replace this line with your answer"
OUR_ENTRY = "our-entry"  # the tag of a cell that beats a challenge's baseline


def without_answers(solved: bytes) -> bytes:
    """A notebook file with a blank for each solution, as if it had never run."""
    notebook = json.loads(solved)
    notebook["metadata"].pop("widgets", None)
    notebook["cells"] = [cell for cell in notebook["cells"] if is_for_learners(cell)]
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            source = SOLUTION.sub(BLANK, text_of(cell))
            cell.update(source=source.splitlines(keepends=True), outputs=[], execution_count=None)
    return saved(notebook)


def to_hand_in(lab: str, solved: bytes) -> Any:
    """The same as a notebook, with a space to reply in place of each written answer."""
    notebook = json.loads(without_answers(solved))
    return notebook | {"cells": with_spaces(lab, notebook["cells"], lambda *_: prose(PROMPT))}


def for_self_study(lab: str, solved: bytes) -> bytes:
    """Folded answers stay, unless the lab has questions that are written to be marked."""
    is_marked = any(questions_in(lab, json.loads(solved)["cells"]).values())
    return saved(to_hand_in(lab, solved)) if is_marked else without_answers(solved)


def saved(notebook: Any) -> bytes:
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"


def is_for_learners(cell: Cell) -> bool:
    return OUR_ENTRY not in cell.get("metadata", {}).get("tags", [])


def course_around(folder: Path) -> Path | None:
    """The learner's copy of the course that `folder` is, or lies in."""
    lessons = [path.name for path in NOTEBOOKS.glob("*.ipynb")]
    for each in (folder, *folder.parents):
        handed_out = (each / "pictures").is_dir() and any((each / n).is_file() for n in lessons)
        if handed_out and each != NOTEBOOKS:
            return each
    return None


def hand_out(folder: Path) -> list[Path]:
    """Put the index and each notebook in `folder`, unless it is there, and list the notebooks."""
    copies = {folder / solved.name: solved for solved in sorted(NOTEBOOKS.glob("*.ipynb"))}
    for copy, solved in copies.items():
        if not copy.exists():
            atomic_write(copy, for_self_study(solved.stem, solved.read_bytes()))
    for page in [NOTEBOOKS / "README.md", *NOTEBOOKS.glob("pictures/*.png")]:
        if not (copy := folder / page.relative_to(NOTEBOOKS)).exists():
            atomic_write(copy, page.read_bytes())
    return list(copies)
