"""Marks one notebook on Gradescope, and prints the marks as JSON.

Run it as a module, with the notebook as its argument, in the folder that has `rubric.yaml`.
"""

import json
import sys
from pathlib import Path

from gentools_classroom.marking.marker import mark_all
from gentools_classroom.marking.workers import Limits
from gentools_classroom.rubric import Rubric
from gentools_classroom.submissions.reading import read_tree
from gentools_classroom.submissions.students import Submission

# Gradescope gives half a core and 768 MB by default, and torch takes most of that memory.
LIMITS = Limits(seconds=30, megabytes=150)


def main(notebook: Path) -> None:
    """Mark the notebook, which may import the .py files in and below its folder."""
    submission = Submission("the student")
    for path in (notebook, *notebook.parent.rglob("*.py")):
        submission.add(read_tree(path), path.relative_to(notebook.parent).as_posix())
    (result,) = mark_all([submission], Rubric.read(Path("rubric.yaml")), LIMITS, jobs=1)
    print(json.dumps({item.name: mark._asdict() for item, mark in result.marks.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
