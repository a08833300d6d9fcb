"""Mark a made-up class of 300, and one submission through its Gradescope bundle. Linux only."""

import csv
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil

STUDENTS, LAB = 300, "00_quickstart"
RIGHT = "return alpha * x - sigma * v"
# How the second answer is changed, the score that leaves, and how many in a hundred do it.
KINDS = [
    (RIGHT, 3, 60),
    ("return alpha * x + sigma * v", 2, 25),
    ("raise NotImplementedError", 2, 6),
    ("return alpha * (x - ", 2, 4),
    ("import scipy.linalg; " + RIGHT, 3, 3),
    ("while True: pass", 2, 2),
]


def measured(*arguments: object, cwd: Path) -> str:
    """The time of a command, and the most memory that all of its processes held at once."""
    began, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", *map(str, arguments)]
    process = psutil.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):  # PSS counts a page that processes share only once
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(command)}")
    return f"{time.perf_counter() - began:.0f} s, {peak / 1e6:.0f} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, chance = Path(scratch), random.Random(0)
        measured("gentools", "assign", LAB, "--out", "lab", cwd=folder)
        solved = (folder / f"lab/solutions/{LAB}.ipynb").read_text(encoding="utf-8")
        kinds = [kind for kind in KINDS for _ in range(kind[2] * STUDENTS // 100)]
        chance.shuffle(kinds)
        with zipfile.ZipFile(folder / "class.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for number, (line, _, _) in enumerate(kinds):
                own = solved.replace(RIGHT, line).replace("# END SOLUTION", f"# by {number}")
                archive.writestr(f"{number:03d}/{LAB}.ipynb", own)

        cost = measured("gentools", "grade", "class.zip", "--out", "marks.csv", cwd=folder)
        rows = csv.DictReader((folder / "marks.csv").read_text().splitlines())
        expected = sum(int(row["score"]) == kind[1] for row, kind in zip(rows, kinds, strict=True))
        print(f"{len(kinds)} submissions: {cost}; {expected} got the expected mark")

        bundle, notebook = f"lab/gradescope/{LAB}.zip", f"lab/solutions/{LAB}.ipynb"
        print("One, through otter:", measured("otter", "run", "-a", bundle, notebook, cwd=folder))


if __name__ == "__main__":
    main()
