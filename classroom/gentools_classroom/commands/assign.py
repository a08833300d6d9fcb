"""`gentools assign`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from gentools._files import atomic_write
from gentools.cli.outputs import require_writable
from gentools.cli.parser import user_path
from gentools_classroom.grading.assigning import (
    INDEX,
    handouts,
    index,
    require_solved,
    rubric_for,
    write_all,
)
from gentools_classroom.grading.colab import install_source
from gentools_classroom.grading.gradescope import write_bundle
from gentools_classroom.grading.labs import Lab, find_notebooks
from gentools_classroom.grading.rubric import exercises_with


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("notebooks", nargs="*", metavar="NOTEBOOK", help="a lab's number, or a file (default: all)")
    add("--out", required=True, type=user_path, metavar="DIR", help="where they go")
    add("--source", metavar="URL", help="the git URL or wheel that Colab installs the course from")
    add("--exercises", type=user_path, metavar="FILE", help="a .py file with exercises of your own")
    add("--nbgrader", action="store_true", help="also write the source of nbgrader assignments")


def run(
    out: Path,
    notebooks: Sequence[str] = (),
    source: str | None = None,
    exercises: Path | None = None,
    nbgrader: bool = False,
) -> None:
    require_writable(out, folder=True)
    source = None if source is None else install_source(source)
    known = exercises_with(None if exercises is None else str(exercises.resolve()))
    labs = [Lab.read(path, known) for path in find_notebooks(notebooks)]
    rubric = rubric_for(labs, exercises, out / "rubric.yaml")
    require_solved(labs, rubric)

    files, stored = handouts(labs, rubric, out, source, nbgrader), rubric
    if rubric.exercises is not None:  # a copy lies beside the rubric, so the folder can be moved
        own = Path(rubric.exercises)
        files[out / own.name] = own.read_bytes()
        stored = rubric.model_copy(update={"exercises": own.name})
    listed = out / "student" / "README.md"
    if listed.exists() and not listed.read_bytes().startswith(INDEX):
        raise ValueError(f"{listed} is not a list of labs.\nDelete it, or use a new --out.")
    write_all(files)
    stored.write(out / "rubric.yaml")
    atomic_write(listed, index(rubric, out, source))
    print(f"Hand out {out / 'student'}, and keep the rest. Points are in {out / 'rubric.yaml'}.")
    worth_points = ((lab, name) for lab in labs for name, points in lab.points.items() if points)
    if unlisted := [name for lab, name in worth_points if name not in rubric.labs[lab.name]]:
        print(f"Not in the rubric, and so not marked: {', '.join(unlisted)}")
    if nbgrader:
        print(f"For nbgrader: {out / 'nbgrader'}")

    if find_spec("otter") is None:
        print("No Gradescope bundle was built. For one, run: python -m pip install otter-grader")
        return
    for lab in labs:
        write_bundle(out / "gradescope" / f"{lab.name}.zip", rubric.only([lab.name]))
    print(f"For Gradescope, one zip a lab: {out / 'gradescope'}")
