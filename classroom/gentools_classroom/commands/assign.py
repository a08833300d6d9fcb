"""`gentools assign` writes the handouts of an assignment, and all that is needed to mark them."""

from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from gentools._files import atomic_write
from gentools.cli.outputs import require_writable
from gentools.cli.parser import user_path
from gentools_classroom.assigning.colab import install_source
from gentools_classroom.assigning.files import (
    gitignore_text,
    index_page,
    notebook_files,
    require_full_marks,
    require_unchanged,
    rubric_for,
)
from gentools_classroom.assigning.gradescope import make_bundle
from gentools_classroom.labs import Lab, find_notebooks
from gentools_classroom.outputs import AssignmentPaths, Manifest
from gentools_classroom.rubric import Rubric, exercises_with


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the flags of the command."""
    add = parser.add_argument
    add("notebooks", nargs="*", metavar="NOTEBOOK", help="a lab's number, or a file (default: all)")
    add("--out", required=True, type=user_path, metavar="DIR", help="the folder to write")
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
    """Write the assignment. If anything is wrong with it, no file is written."""
    require_writable(out, folder=True)
    paths = AssignmentPaths(out)
    if source is not None:
        source = install_source(source)
    exercise_file = None if exercises is None else str(exercises.resolve())

    known_exercises = set(exercises_with(exercise_file))
    labs = [Lab.read(path, known_exercises) for path in find_notebooks(notebooks)]
    rubric = rubric_for(labs, exercise_file, paths.rubric)
    require_full_marks(labs, rubric)

    # Students may already have these files, so they are never replaced by different ones.
    fixed_files = notebook_files(labs, rubric, paths, source, nbgrader)
    stored_rubric = rubric
    if rubric.exercises is not None:
        # With a copy beside the rubric, the folder can be moved to another machine.
        own = Path(rubric.exercises)
        fixed_files[out / own.name] = own.read_bytes()
        stored_rubric = rubric.model_copy(update={"exercises": own.name})
    require_unchanged(fixed_files)

    # These files show the points, so they follow every edit of the rubric.
    derived_files = {paths.index: index_page(rubric, paths, source)}
    has_otter = find_spec("otter") is not None
    if has_otter:
        derived_files.update(_bundles(labs, rubric, paths))

    kept_in = Manifest(paths).write(derived_files)
    atomic_write(paths.gitignore, gitignore_text(rubric, paths))
    for path, content in fixed_files.items():
        atomic_write(path, content)
    atomic_write(paths.rubric, stored_rubric.text().encode())

    print(f"Hand out {paths.student}, and keep the rest. Points are in {paths.rubric}.")
    unlisted = [name for lab in labs for name in _not_in_rubric(lab, rubric)]
    if unlisted:
        print(f"Not in the rubric, and so not marked: {', '.join(unlisted)}")
    if kept_in:
        print(f"Earlier files that may have been edited are kept in {kept_in}")
    if nbgrader:
        print(f"For nbgrader: {paths.nbgrader}")
    if has_otter:
        print(f"For Gradescope, one zip for each lab: {paths.gradescope}")
    else:
        print("No Gradescope bundle was built. For one, run: python -m pip install otter-grader")


def _bundles(labs: list[Lab], rubric: Rubric, paths: AssignmentPaths) -> dict[Path, bytes]:
    bundles = {}
    for lab in labs:
        bundle = make_bundle(lab.name, rubric)
        if bundle is not None:
            bundles[paths.gradescope / f"{lab.name}.zip"] = bundle
    return bundles


def _not_in_rubric(lab: Lab, rubric: Rubric) -> list[str]:
    """Return the items of a lab that have points by default, but that an earlier rubric lacks."""
    with_points = [name for name, points in lab.points.items() if points]
    return [name for name in with_points if name not in rubric.labs[lab.name]]
