"""Mark one notebook against the `rubric.yaml` in the current folder, and print the marks."""

import json
import sys
from pathlib import Path

from gentools_classroom.grading.marking import mark
from gentools_classroom.grading.reading import read_tree
from gentools_classroom.grading.rubric import Rubric
from gentools_classroom.grading.submissions import Work
from gentools_classroom.grading.workers import Limits

LIMITS = Limits(seconds=30, megabytes=150)  # what is left of Gradescope's 768 MB

if __name__ == "__main__":
    rubric, notebook, work = Rubric.read(Path("rubric.yaml")), Path(sys.argv[1]), Work("")
    for path in (notebook, *notebook.parent.rglob("*.py")):
        work.add(read_tree(path), path.relative_to(notebook.parent).as_posix())
    (sheet,) = mark([work], rubric, {}, LIMITS, jobs=1)
    print(json.dumps({item.name: mark for item, mark in sheet.marks.items()}))
