"""The files of an assignment, from solved notebooks."""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gentools._files import atomic_write
from gentools_classroom.grading.colab import colab_link, fill_in
from gentools_classroom.grading.for_nbgrader import add_nbgrader_cells
from gentools_classroom.grading.labs import Lab, code_cells
from gentools_classroom.grading.marking import mark
from gentools_classroom.grading.program import Program
from gentools_classroom.grading.reading import Entry, Notebook
from gentools_classroom.grading.rubric import FORMAT, Rubric
from gentools_classroom.grading.submissions import Work
from gentools_classroom.grading.workers import CORES, Limits
from gentools_classroom.handouts import saved, to_hand_in
from gentools_classroom.questions import is_question

INDEX = (
    b"# Labs\n\nFill in each exercise without renaming its function, and hand in the notebook.\n"
)


def rubric_for(labs: Sequence[Lab], own: Path | None, earlier: Path) -> Rubric:
    """A point for each exercise. An earlier rubric keeps its seed, its labs and its points."""
    points = {lab.name: lab.points for lab in labs}
    if len(points) < len(labs):
        raise ValueError("two of these notebooks have the same name")
    exercises = None if own is None else str(own.resolve())
    fresh = Rubric(format=FORMAT, seed=1 + secrets.randbelow(10**6), labs=points)
    kept = Rubric.read(earlier) if earlier.is_file() else fresh
    if own and kept.exercises and own.name != (first := Path(kept.exercises).name):
        raise ValueError(
            f"{earlier} already takes its exercises from {first}.\n"
            f"Use a new --out for those in {own.name}."
        )
    exercises, every = exercises or kept.exercises, points | kept.labs
    ours = {lab.name for lab in labs if lab.is_ours}
    ours |= {name for name in kept.labs.keys() - points.keys() if not kept.own_for(name)}
    course_labs = sorted(ours) if exercises else []
    return Rubric(
        format=FORMAT, seed=kept.seed, exercises=exercises, course_labs=course_labs, labs=every
    )


def require_solved(labs: Sequence[Lab], rubric: Rubric) -> None:
    """Mark the solutions, so that no lab goes out on which full marks are impossible."""
    for lab in labs:
        solved = Notebook(Program(code_cells(json.loads(lab.solved)).values()))
        (work := Work("")).add(Entry(lab.name, notebook=solved), lab.name)
        (sheet,) = mark([work], rubric.only([lab.name]), {}, Limits(), CORES)
        for (_, name, *_), (credit, message, *_) in sheet.marks.items():
            if credit < 1 and not is_question(name):
                raise ValueError(f"the notebook's own answer to {name} is marked wrong: {message}")


def handouts(
    labs: Sequence[Lab], rubric: Rubric, out: Path, source: str | None, nbgrader: bool
) -> dict[Path, bytes]:
    """Each file to write, with its content."""
    files = {}
    for lab in labs:
        name = f"{lab.name}.ipynb"
        link = colab_link(source, out / "student" / name, out) if source else None
        student = to_hand_in(lab.name, lab.solved)
        copies = {out / "student" / name: student, out / "solutions" / name: json.loads(lab.solved)}
        if nbgrader:
            copies[out / "nbgrader/source" / lab.name / name] = graded = json.loads(lab.solved)
            add_nbgrader_cells(graded, lab, rubric)
        for path, notebook in copies.items():
            if source:
                fill_in(notebook, source, link if notebook is student else None)
            files[path] = saved(notebook)
            if rubric.exercises and _imports(notebook, own := Path(rubric.exercises)):
                files[path.with_name(own.name)] = own.read_bytes()
    return files


def index(rubric: Rubric, out: Path, source: str | None) -> bytes:
    """The list of labs for students, with their points."""
    rows = ["| lab | exercises and points |", "|---|---|"]
    for lab, points in rubric.labs.items():
        link = colab_link(source, out / "student" / f"{lab}.ipynb", out) if source else None
        links = f"[{lab}]({quote(lab)}.ipynb)" + (f" ([Colab]({link}))" if link else "")
        rows.append(f"| {links} | {', '.join(f'`{n}` {p:g}' for n, p in points.items() if p)} |")
    return INDEX + "\n".join(["", *rows, ""]).encode()


def write_all(files: dict[Path, bytes]) -> None:
    """Unless that would replace a file which someone may have edited."""
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise ValueError(
                f"{path} is already there, and differs.\nDelete it, or use a new --out."
            )
    for path, content in files.items():
        atomic_write(path, content)


def _imports(notebook: Any, module: Path) -> bool:
    statements = Program(code_cells(notebook).values()).statements
    return any(each.kind == "import" and each.code.split()[1] == module.stem for each in statements)
