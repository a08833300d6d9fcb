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


class Marker(AbstractOtterPlugin):  # type: ignore[misc]
    def before_execution(self, submission: Any) -> Any:
        # In a process that ends before otter's kernel starts, so their memories never add up.
        source = Path(self.submission_path).parent.parent / "source"
        command = [sys.executable, "-m", "gentools.grading.mark_one", self.submission_path]
        verdicts = json.loads(subprocess.check_output(command, cwd=source))
        cell = nbformat.v4.new_code_cell(f"verdicts = {verdicts!r}")
        return nbformat.v4.new_notebook(cells=[cell])
