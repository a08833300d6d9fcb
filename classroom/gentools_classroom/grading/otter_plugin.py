"""On Gradescope, this has otter run a notebook of verdicts in place of the student's own.

Left to itself otter would run every cell, and so would train, or loop for ever.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import nbformat
from otter.plugins import AbstractOtterPlugin

UNJUDGED = "This could not be judged, and needs a mark by hand in place of its 0."


class Marker(AbstractOtterPlugin):  # type: ignore[misc]
    def before_execution(self, submission: Any) -> Any:
        # In a process that ends before otter's kernel starts, so their memories never add up.
        source = Path(self.submission_path).parent.parent / "source"
        command = [
            sys.executable,
            "-m",
            "gentools_classroom.grading.mark_one",
            self.submission_path,
        ]
        self._marks = json.loads(subprocess.check_output(command, cwd=source))
        verdicts = {
            name: (credit == 1, said if judged else f"{UNJUDGED} {said}")
            for name, (credit, said, _, judged) in self._marks.items()
        }
        cell = nbformat.v4.new_code_cell(f"verdicts = {verdicts!r}")
        return nbformat.v4.new_notebook(cells=[cell])

    def after_grading(self, results: Any) -> None:
        for name, (credit, *_) in self._marks.items():
            results.update_score(name, credit * results.get_result(name).possible)
        if unjudged := [name for name, (*_, judged) in self._marks.items() if not judged]:
            results.set_output(f"{', '.join(unjudged)}: {UNJUDGED}")
