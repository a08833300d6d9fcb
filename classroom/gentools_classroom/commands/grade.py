"""`gentools grade`."""

import math
import warnings
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from gentools._arguments import require_count
from gentools.cli.outputs import require_writable
from gentools.cli.parser import user_path
from gentools_classroom.grading.by_hand import ByHand
from gentools_classroom.grading.gradebook import Gradebook
from gentools_classroom.grading.labs import course_rubric, find_lab
from gentools_classroom.grading.layout import Layout
from gentools_classroom.grading.marking import Sheet, as_handed_out, labs_handed_in, mark
from gentools_classroom.grading.pages import mean_of
from gentools_classroom.grading.reports import Reports
from gentools_classroom.grading.rubric import Rubric
from gentools_classroom.grading.submissions import read_class
from gentools_classroom.grading.workers import CORES, MOST_JOBS, Limits
from gentools_classroom.questions import is_question

SHOWN = 3  # lines of each list in the terminal; the summary has them all


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "submissions",
        type=user_path,
        metavar="SUBMISSIONS",
        help="a folder or .zip, or one notebook",
    )
    add("--out", required=True, type=user_path, metavar="FILE", help="a .csv; pages go beside it")
    add(
        "--rubric",
        type=user_path,
        metavar="FILE",
        help="from assign (default: a point an exercise)",
    )
    add("--lab", action="append", metavar="NAME", help="mark only this lab; may be repeated")
    add("--seconds", type=float, metavar="S", help="of computing for one answer (default: 10)")
    add("--memory", type=int, metavar="MB", help="the limit for one answer (default: 400)")
    add("--jobs", type=int, metavar="N", help="answers at a time (default: as torch has threads)")
    add(
        "--gradebook",
        type=user_path,
        metavar="FILE",
        help="Canvas's or Moodle's, to copy and fill in",
    )
    add("--column", metavar="TITLE", help="of the gradebook (default: the one named like the lab)")
    add("--depth", type=int, metavar="N", help="students lie N folders down (default: found out)")
    add("--no-explanations", action="store_true", help="feedback does not say what the mistake is")


def run(
    submissions: Path,
    out: Path,
    rubric: Path | None = None,
    lab: Sequence[str] = (),
    seconds: float = Limits().seconds,
    memory: int = Limits().megabytes,
    jobs: int = CORES,
    gradebook: Path | None = None,
    column: str | None = None,
    depth: int | None = None,
    no_explanations: bool = False,
) -> None:
    reports = Reports(out)
    ours = {path.resolve() for path in reports.paths}
    if out.suffix.lower() != ".csv":
        raise ValueError(f"cannot write {out}; end --out with .csv")
    require_writable(out)
    if gradebook and gradebook.resolve() in ours:
        raise ValueError(f"{gradebook} would be replaced. Choose another --out.")
    if column and not gradebook:
        raise ValueError("--column names a column of the --gradebook")
    if not 0 < seconds < math.inf:
        raise ValueError(f"--seconds must be above 0, not {seconds}")
    require_count("--memory", memory)
    require_count("--jobs", jobs, most=MOST_JOBS)
    require_count("--depth", 1 if depth is None else depth)
    course = course_rubric()
    scheme = course if rubric is None else Rubric.read(rubric)
    labs = [find_lab(name, scheme.labs) for name in lab]
    every = course.labs | scheme.labs  # a rubric may list only some of a lab's exercises
    known = {name: course.labs.get(name, {}) | names for name, names in every.items()}

    given = {path.resolve() for path in (rubric, gradebook) if path}
    if not (works := read_class(submissions, Layout(known, depth), ours | given)):
        raise ValueError(f"{submissions} is empty")
    if not (labs := labs or (list(scheme.labs) if rubric else labs_handed_in(works, known))):
        raise ValueError(
            f"no notebook of the course was found in {submissions}.\n"
            "For a lab of your own, pass its --rubric."
        )
    scheme = scheme.only(labs) if rubric else as_handed_out(scheme.only(labs), works)
    reports.require_free(work.name for work in works)
    by_hand = ByHand(reports.by_hand, scheme)
    book = Gradebook(gradebook, column, labs, scheme.total) if gradebook else None
    if book:
        book.match(works)

    sheets = mark(works, scheme, known, Limits(seconds, memory), jobs)
    by_hand.merge(sheets)
    lists = _for_attention(sheets, by_hand, book)
    tables = by_hand.text(), book.text(sheets) if book else None
    reports.write(sheets, scheme, lists, not no_explanations, *tables)

    print(f"Marked {len(sheets):,} on {', '.join(labs)}: {mean_of(sheets, scheme)}")
    print(f"Marks: {out}\nFeedback: {reports.feedback}\nSummary: {reports.summary}")
    if book:
        print(f"To import: {reports.gradebook}, with {book.column!r} out of {book.out_of:g}")
    if by_hand.rows:
        print(f"To read, or mark by hand: {reports.by_hand}")
    for heading, lines in lists.items():
        if lines:
            more = [f"and {len(lines) - SHOWN:,} more, in the summary"] * (len(lines) > SHOWN)
            print(f"{heading} ({len(lines):,}):", *lines[:SHOWN], *more, sep="\n  ")
    if waiting := sum(sheet.score is None for sheet in sheets):
        warnings.warn(
            f"{waiting:,} of {len(sheets):,} have no total, since some answers are unmarked or "
            f"could not be judged.\nFill in the marks in {reports.by_hand}, and run this again.",
            stacklevel=1,
        )


def _for_attention(
    sheets: list[Sheet], by_hand: ByHand, book: Gradebook | None
) -> dict[str, list[str]]:
    titles = {item.title for item in by_hand.rubric.items}
    return {
        "Could not be judged": [
            f"{sheet.work.name}, {item.title}: {mark.message}"
            for sheet in sheets
            for item, mark in sheet.marks.items()
            if not (mark.judged or is_question(item.name))
        ],
        "Handed in, but not in the gradebook": book.unmatched if book else [],
        "Missing": book.missing if book else [],
        "Wrong lab, or no notebook": [
            f"{x.work.name}, for {lab}: {why}" for x in sheets for lab, why in x.absent.items()
        ],
        "Late": [sheet.work.name for sheet in sheets if sheet.work.late],
        "Marks by hand that fit no answer now": [
            f"{row.student}, {row.question}"
            for row in by_hand.filled.values()
            if row.question in titles
        ],
        "Notes": [f"{sheet.work.name}: {note}" for sheet in sheets for note in sheet.notes],
    }
