"""Mark a made-up class of 300, and one submission through its Gradescope bundle. Linux only.

The lab is the one in docs/exercises.md: two formulas, a class, a module, a sampler and a loop.
"""

import ast
import csv
import random
import re
import subprocess
import sys
import tempfile
import textwrap
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil

STUDENTS = 300
ANSWERS = "snr", "Average", "Block", "langevin_step", "langevin", "fit"
LOOP = "for _ in range(steps):\n        x ="
# How the solutions are changed, the score that leaves, and how many in a hundred do it.
KINDS = [
    ("", "", 6, 50),
    ("(2 * size)", "size", 5, 20),
    ("start.clone()", "start", 5.75, 10),
    ("optimiser.step()", "pass", 5.25, 8),
    ("return alpha ** 2", "return (alpha ** 2", 5, 5),
    ("return alpha ** 2", "import scipy.linalg; return alpha ** 2", 6, 3),
    (LOOP, "while True:\n        x =", 5, 2),
    (LOOP, "for _ in [x + 1 for _ in range(10**9)]:\n        x =", 5, 2),
]


def measured(*arguments: object, cwd: Path) -> str:
    """The time of a command, and the most memory that all of its processes held at once."""
    began, peak, own = time.perf_counter(), 0, 0
    command = [sys.executable, "-m", *map(str, arguments)]
    process = psutil.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError):  # PSS counts a page that processes share only once
            family = [process, *process.children(recursive=True)]
            text = "".join(Path(f"/proc/{each.pid}/smaps_rollup").read_text() for each in family)
            peak, own = max(peak, _total("Pss", text)), max(own, _total("Pss_Anon", text))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(command)}")
    return f"{time.perf_counter() - began:.0f} s, {peak} MB, or {own} MB without mapped files"


def _total(field: str, rollups: str) -> int:
    return round(sum(map(int, re.findall(rf"(?m)^{field}: +(\d+)", rollups))) * 1024 / 1e6)


def notebook(sources: list[str]) -> str:
    """With a lesson's worth of other cells and stored figures."""
    lesson = nbformat.read(Path(__file__).parents[1] / "notebooks/04_ddpm_mnist.ipynb", 4)
    lesson.cells = [x for x in lesson.cells if not re.search("SOLUTION|<summary>", x.source)]
    lesson.cells += map(nbformat.v4.new_code_cell, ["from torch import nn", *sources])
    return nbformat.v4.writes(lesson)


def main() -> None:
    page = (Path(__file__).parents[1] / "docs/exercises.md").read_text(encoding="utf-8")
    own = "\n".join(re.findall(r"(?s)```python\n(.*?)```", page))
    solved = [ast.unparse(x) for x in ast.parse(own).body if getattr(x, "name", "") in ANSWERS]
    marked = [
        f"{head}\n    # BEGIN SOLUTION\n{body}\n    # END SOLUTION"
        for head, body in (each.split("\n", 1) for each in solved)
    ]
    kinds = [kind for kind in KINDS for _ in range(kind[-1] * STUDENTS // 100)]
    random.Random(0).shuffle(kinds)

    def submission(number: int, old: str, new: str) -> str:
        """No two are the same, since equal answers are marked only once."""
        signed = textwrap.indent(f"\n'by {number}'", "    ")
        return notebook([each.replace(old, new) + signed for each in solved])

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "my_lab.py").write_text(own)
        (folder / "mine.ipynb").write_text(notebook(marked))
        flags = "--exercises", "my_lab.py", "--out", "lab"
        measured("gentools", "assign", "mine.ipynb", *flags, cwd=folder)
        with zipfile.ZipFile(folder / "class.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for number, (old, new, *_) in enumerate(kinds):
                name = f"Student {number:03d}_{number}_assignsubmission_file/mine.ipynb"
                archive.writestr(name, submission(number, old, new))

        flags = "--rubric", "lab/rubric.yaml", "--out", "marks.csv"
        cost = measured("gentools", "grade", "class.zip", *flags, cwd=folder)
        rows = csv.DictReader((folder / "marks.csv").read_text().splitlines())
        expected = sum(row["score"] == str(kind[2]) for row, kind in zip(rows, kinds, strict=True))
        print(f"{len(kinds)} submissions: {cost}; {expected} got the expected mark")

        for what, (old, new, *_) in {"right": KINDS[0], "greedy": KINDS[-1]}.items():
            (folder / "one.ipynb").write_text(submission(0, old, new))
            cost = measured(
                "otter", "run", "-a", "lab/gradescope/mine.zip", "one.ipynb", cwd=folder
            )
            print(f"One {what} submission, through otter: {cost}")


if __name__ == "__main__":
    main()
