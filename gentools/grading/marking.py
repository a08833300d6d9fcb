"""From each student's notebooks to a verdict on each exercise."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from tqdm import tqdm

from gentools.course.exercise import Verdict
from gentools.grading.attempt import Attempt
from gentools.grading.program import Program
from gentools.grading.reading import Work
from gentools.grading.rubric import Rubric
from gentools.grading.workers import Limits, verdicts

MISSING = Verdict(False, "No function of this name was found.")
BLANK = Verdict(False, "Not written.")


class Marked(NamedTuple):
    student: str
    verdicts: dict[str, Verdict]
    code: dict[str, str]  # what was run for each exercise
    notes: list[str]

    def points(self, rubric: Rubric) -> dict[str, float]:
        return {name: worth * self.verdicts[name].right for name, worth in rubric.points.items()}


def labs_handed_in(works: Mapping[str, Work], rubric: Rubric) -> list[str]:
    """Those at least half as common as the commonest, so that one wrong upload adds no lab."""
    counts = Counter(
        lab
        for work in works.values()
        for lab, names in rubric.labs.items()
        if any(program.answer(name) for program in work.programs.values() for name in names)
    )
    return [lab for lab in rubric.labs if 0 < 2 * counts[lab] >= max(counts.values())]


def mark(works: Mapping[str, Work], rubric: Rubric, limits: Limits, jobs: int) -> list[Marked]:
    marked = [Marked(student, {}, {}, list(work.notes)) for student, work in works.items()]
    queue = [
        (sheet, Attempt(name, code, rubric.exercises, rubric.seed))
        for sheet, work in zip(marked, works.values(), strict=True)
        for names in rubric.labs.values()
        for name, code in _answers(work, list(names), sheet).items()
    ]
    finished = verdicts([attempt for _, attempt in queue], limits, jobs)
    for number, verdict in tqdm(
        finished, "marking", len(queue), unit="answer", delay=1, mininterval=0.5
    ):
        sheet, attempt = queue[number]
        sheet.verdicts[attempt.name], sheet.code[attempt.name] = verdict, "\n".join(attempt.code)
    return marked


def _answers(work: Work, names: list[str], sheet: Marked) -> dict[str, tuple[str, ...]]:
    """The code to run for one lab's exercises. Those with none get their verdict at once."""

    def completeness(file: str) -> tuple[int, bool, str]:
        written = sum(bool(work.programs[file].versions(name)) for name in names)
        return written, file.endswith(".ipynb"), file.rpartition(".")[0]

    files = [file for file, program in work.programs.items() if any(map(program.answer, names))]
    files.sort(key=completeness, reverse=True)
    if len(files) > 1:
        sheet.notes.append(f"Several files hold this lab. {files[0]} was preferred.")

    found = {}
    for name in names:
        programs = [work.programs[file] for file in files]
        if program := next((each for each in programs if each.versions(name)), None):
            found[name] = tuple(program.statements[p].code for p in program.needed_for(name))
            if len({program.statements[p].code for p in program.versions(name)}) > 1:
                sheet.notes.append(f"{name} is written more than once. The last was marked.")
        else:
            sheet.verdicts[name] = _why_not(name, programs)
    return found


def _why_not(name: str, programs: list[Program]) -> Verdict:
    answer = next(filter(None, (program.answer(name) for program in programs)), None)
    if answer is None:
        return MISSING
    return Verdict(False, f"A syntax error: {answer.error}") if answer.kind == "broken" else BLANK
