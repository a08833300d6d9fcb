"""`gentools grade`."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from gentools._arguments import require_count
from gentools.course.lessons import EXERCISES
from gentools.grading.labs import Lab, a_point_each, find_lab, find_notebooks
from gentools.grading.marking import labs_handed_in, mark
from gentools.grading.reading import read_work
from gentools.grading.reports import companions, write_reports
from gentools.grading.rubric import FORMAT, Rubric
from gentools.grading.submissions import opened
from gentools.grading.workers import CORES, MOST_JOBS, Limits


def run(
    submissions: Path,
    out: Path,
    rubric: Path | None = None,
    lab: Sequence[str] = (),
    seconds: float = Limits().seconds,
    memory: int = Limits().megabytes,
    jobs: int = CORES,
) -> None:
    if out.suffix.lower() != ".csv":
        raise ValueError(f"cannot write {out}; end --out with .csv")
    if not 0 < seconds < math.inf:
        raise ValueError(f"--seconds must be above 0, not {seconds}")
    require_count("--memory", memory)
    require_count("--jobs", jobs, most=MOST_JOBS)
    scheme = _whole_course() if rubric is None else Rubric.read(rubric)
    labs = [find_lab(name, scheme.labs) for name in lab]

    with opened(submissions, {path.resolve() for path in (out, *companions(out))}) as students:
        reading = tqdm(students.items(), "reading", unit="student", delay=1, mininterval=0.5)
        works = {student: read_work(files) for student, files in reading}
    if not works:
        raise ValueError(f"{submissions} is empty")
    labs = labs or (labs_handed_in(works, scheme) if rubric is None else list(scheme.labs))
    if not labs:
        raise ValueError(
            f"no notebook of the course was found in {submissions}.\n"
            "For a lab of your own, pass its --rubric."
        )
    scheme = scheme.only(labs)

    marked = mark(works, scheme, Limits(seconds, memory), jobs)
    write_reports(out, marked, scheme)
    mean = fmean(sum(sheet.points(scheme).values()) for sheet in marked)
    total, noted = sum(scheme.points.values()), sum(bool(sheet.notes) for sheet in marked)
    feedback, summary = companions(out)
    print(f"Marked {len(marked):,} on {', '.join(labs)}: a mean of {mean:.1f} out of {total:g}")
    print(f"Marks: {out}\nFeedback: {feedback}\nSummary: {summary}")
    if noted:
        print(f"The summary has notes on {noted:,} of them, which are worth a look.")


def _whole_course() -> Rubric:
    labs = (Lab.read(path, EXERCISES) for path in find_notebooks(()))
    return Rubric(format=FORMAT, seed=1, labs=a_point_each(labs))
