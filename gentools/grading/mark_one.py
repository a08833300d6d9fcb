"""Mark one notebook against the `rubric.yaml` in the current folder, and print the verdicts."""

import json
import sys
from pathlib import Path

from gentools.grading.marking import mark
from gentools.grading.reading import read_work
from gentools.grading.rubric import Rubric
from gentools.grading.workers import Limits

if __name__ == "__main__":
    rubric, work = Rubric.read(Path("rubric.yaml")), read_work([Path(sys.argv[1])])
    (sheet,) = mark({"": work}, rubric, Limits(seconds=30), jobs=1)  # Gradescope gives half a CPU
    print(json.dumps(sheet.verdicts))
