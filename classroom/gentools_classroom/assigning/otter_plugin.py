"""A plugin that makes otter-grader report our marks on Gradescope.

By itself, otter would run every cell of the student's notebook, and so it would train models.
This plugin marks the notebook as `gentools grade` does. Then it gives otter a notebook that only
lists the verdicts. It does not import torch, which would stay in memory for the whole run.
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
    """otter calls the methods of this class, before and after it runs its tests."""

    def before_execution(self, submission: Any) -> Any:
        """Mark the submission, and return the notebook that otter runs in its place."""
        # This process ends before otter's kernel starts, so the two never use memory at once.
        bundle = Path(self.submission_path).parent.parent / "source"
        command = [sys.executable, "-m", f"{__package__}.mark_one", self.submission_path]
        self._marks = json.loads(subprocess.check_output(command, cwd=bundle))

        verdicts = {}
        for name, mark in self._marks.items():
            message = mark["message"] if mark["judged"] else f"{UNJUDGED} {mark['message']}"
            verdicts[name] = (mark["credit"] == 1, message)
        cell = nbformat.v4.new_code_cell(f"verdicts = {verdicts!r}")
        return nbformat.v4.new_notebook(cells=[cell])

    def after_grading(self, results: Any) -> None:
        """Give partial credit, which otter's tests cannot, and point out what was not judged."""
        for name, mark in self._marks.items():
            results.update_score(name, mark["credit"] * results.get_result(name).possible)
        unjudged = [name for name, mark in self._marks.items() if not mark["judged"]]
        if unjudged:
            results.set_output(f"{', '.join(unjudged)}: {UNJUDGED}")
