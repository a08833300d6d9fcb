"""Makes the rubric, the notebooks and the index of an assignment from solved notebooks."""

import json
import re
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from gentools_classroom.assigning.colab import add_link, colab_link, set_source
from gentools_classroom.assigning.nbgrader import nbgrader_source
from gentools_classroom.handouts import NotebookJson, notebook_bytes, to_hand_in
from gentools_classroom.labs import Lab, code_cells
from gentools_classroom.marking.marker import mark_all
from gentools_classroom.marking.workers import DEFAULT_JOBS, Limits
from gentools_classroom.outputs import AssignmentPaths
from gentools_classroom.rubric import FORMAT, Rubric
from gentools_classroom.slicing.program import Program
from gentools_classroom.slicing.statements import Kind
from gentools_classroom.submissions.reading import Entry, Notebook
from gentools_classroom.submissions.students import Submission

INDEX_HEADING = """\
# Labs

Fill in each exercise without renaming its function, and hand in the notebook.

| lab | exercises and points |
|---|---|
"""


def rubric_for(labs: Sequence[Lab], exercise_file: str | None, path: Path) -> Rubric:
    """Return a rubric with the default points and a new secret seed.

    If there is a rubric at `path` already, its seed, its labs and its points are kept.
    """
    points = {lab.name: lab.points for lab in labs}
    if len(points) < len(labs):
        raise ValueError("two of these notebooks have the same name")
    seed = 1 + secrets.randbelow(10**6)
    course_labs = {lab.name for lab in labs if lab.is_from_course}

    if path.is_file():
        earlier = Rubric.read(path)
        _require_same_exercise_file(exercise_file, earlier, path)
        exercise_file = exercise_file or earlier.exercises
        seed = earlier.seed
        other_labs = earlier.labs.keys() - points.keys()
        course_labs.update(lab for lab in other_labs if earlier.exercise_file_for(lab) is None)
        points.update(earlier.labs)

    return Rubric(
        format=FORMAT,
        seed=seed,
        exercises=exercise_file,
        course_labs=sorted(course_labs) if exercise_file else [],
        labs=points,
    )


def _require_same_exercise_file(exercise_file: str | None, earlier: Rubric, path: Path) -> None:
    if exercise_file is None or earlier.exercises is None:
        return
    new_name, earlier_name = Path(exercise_file).name, Path(earlier.exercises).name
    if new_name != earlier_name:
        raise ValueError(
            f"{path} already takes its exercises from {earlier_name}.\n"
            f"Use a new --out for those in {new_name}."
        )


def require_full_marks(labs: Sequence[Lab], rubric: Rubric) -> None:
    """Mark the solved notebooks, and refuse a lab on which full marks are impossible."""
    for lab in labs:
        program = Program(code_cells(json.loads(lab.solved)).values())
        submission = Submission("the solutions")
        submission.add(Entry(lab.name, notebook=Notebook(program)), lab.name)
        (result,) = mark_all([submission], rubric.only([lab.name]), Limits(), DEFAULT_JOBS)
        for item, mark in result.marks.items():
            if not mark.right and not item.is_question:
                raise ValueError(
                    f"the notebook's own answer to {item.name} is marked wrong: {mark.message}"
                )


def notebook_files(
    labs: Sequence[Lab], rubric: Rubric, paths: AssignmentPaths, source: str | None, nbgrader: bool
) -> dict[Path, bytes]:
    """Return the handout and the solutions of each lab, and if asked its source for nbgrader.

    If a notebook imports the instructor's file of exercises, a copy of that file goes beside it.
    """
    files = {}
    for lab in labs:
        name = f"{lab.name}.ipynb"
        handout = to_hand_in(lab.name, lab.solved)
        link = _link_to_handout(lab.name, paths, source)
        if link is not None:
            add_link(handout, link)

        notebooks = {paths.student / name: handout, paths.solutions / name: json.loads(lab.solved)}
        if nbgrader:
            notebooks[paths.nbgrader / "source" / lab.name / name] = nbgrader_source(lab, rubric)
        for path, notebook in notebooks.items():
            if source is not None:
                set_source(notebook, source)
            files[path] = notebook_bytes(notebook)
            if rubric.exercises is not None:
                own = Path(rubric.exercises)
                if _imports(notebook, own.stem):
                    files[path.with_name(own.name)] = own.read_bytes()
    return files


def index_page(rubric: Rubric, paths: AssignmentPaths, source: str | None) -> bytes:
    """Return the Markdown page that lists the labs for the students, with their points."""
    rows = []
    for lab, points in rubric.labs.items():
        links = f"[{lab}]({quote(lab)}.ipynb)"
        on_colab = _link_to_handout(lab, paths, source)
        if on_colab is not None:
            links += f" ([Colab]({on_colab}))"
        items = ", ".join(f"`{name}` {worth:g}" for name, worth in points.items() if worth)
        rows.append(f"| {links} | {items} |\n")
    return (INDEX_HEADING + "".join(rows)).encode()


def gitignore_text(rubric: Rubric, paths: AssignmentPaths) -> bytes:
    """Return a `.gitignore` that keeps all but the handouts out of git. Earlier lines are kept."""
    private = [path.name for path in (*paths.all, paths.manifest) if path != paths.student]
    if rubric.exercises is not None:
        private.append(Path(rubric.exercises).name)
    lines = paths.gitignore.read_bytes().splitlines() if paths.gitignore.is_file() else []
    for name in private:
        pattern = b"/" + re.sub(r"([*?[\\])", r"\\\1", name).encode()
        if pattern not in lines:
            lines.append(pattern)
    return b"\n".join(lines) + b"\n"


def require_unchanged(files: Mapping[Path, bytes]) -> None:
    """Raise `ValueError` if one of these files exists already, with another content."""
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise ValueError(
                f"{path} is already there, and differs.\nDelete it, or use a new --out."
            )


def _link_to_handout(lab: str, paths: AssignmentPaths, source: str | None) -> str | None:
    if source is None:
        return None
    return colab_link(source, paths.student / f"{lab}.ipynb", paths.folder)


def _imports(notebook: NotebookJson, module: str) -> bool:
    """Return whether the notebook has `import module` or `from module import ...`."""
    statements = Program(code_cells(notebook).values()).statements
    return any(each.kind is Kind.IMPORT and each.code.split()[1] == module for each in statements)
