"""From each student's notebooks to a mark for each exercise."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tqdm import tqdm

from gentools.course.catalogue import BUILDS
from gentools.course.exercise import Mark
from gentools_classroom.grading.attempt import Attempt
from gentools_classroom.grading.platforms import COPY
from gentools_classroom.grading.program import NEVER_RUN, Places
from gentools_classroom.grading.reading import Labs, Notebook
from gentools_classroom.grading.rubric import Item, Points, Rubric
from gentools_classroom.grading.statements import imported_by
from gentools_classroom.grading.submissions import File, Work
from gentools_classroom.grading.workers import Limits, marks_for
from gentools_classroom.questions import is_question

MISSING = Mark(0, "No answer of this name was found.", attempted=False)
BLANK = Mark(0, "Not written.", attempted=False)
BY_HAND = Mark(0, "It is marked by hand.", judged=False)


@dataclass
class Sheet:
    """One student's marks."""

    work: Work
    marks: dict[Item, Mark] = field(default_factory=dict)
    answers: dict[Item, str] = field(default_factory=dict)  # the code that was run, or the reply
    notes: list[str] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)  # why each lab is not among the files

    def points(self, item: Item) -> float | None:
        """None until it has been judged."""
        mark = self.marks[item]
        return item.points * mark.credit if mark.judged or not item.points else None

    @property
    def score(self) -> float | None:
        points = [self.points(item) for item in self.marks]
        return None if None in points else sum(filter(None, points))

    @property
    def status(self) -> list[str]:
        waiting = ["not fully marked"] * (self.score is None)
        return [*["late"] * self.work.late, *waiting, *dict.fromkeys(self.absent.values())]

    @property
    def remarks(self) -> list[str]:
        absent = [f"For {lab}: {why}." for lab, why in self.absent.items()]
        return [*["Late."] * self.work.late, *absent, *self.notes]


def labs_handed_in(works: Sequence[Work], labs: Labs) -> list[str]:
    """Those at least half as common as the commonest, so that one wrong upload adds no lab."""
    counts = Counter(lab for work in works for lab in _labs_of(work, labs))
    return [lab for lab in labs if 0 < 2 * counts[lab] >= max(counts.values())]


def as_handed_out(course: Rubric, works: Sequence[Work]) -> Rubric:
    """A lab's builds count only if someone has one, since the handouts of version 0.1 had none."""
    notebooks = [notebook for work in works for _, notebook in work.notebooks]

    def counted(points: Points) -> Points:
        built = any(name in each for name in points.keys() & BUILDS.keys() for each in notebooks)
        return {name: worth for name, worth in points.items() if built or name not in BUILDS}

    return course.model_copy(update={"labs": {lab: counted(x) for lab, x in course.labs.items()}})


def mark(
    works: Sequence[Work], rubric: Rubric, labs: Labs, limits: Limits, jobs: int
) -> list[Sheet]:
    """`labs` are all that a file might be, marked or not."""
    sheets = [Sheet(work, notes=[*work.notes, *_damage(work)]) for work in works]
    labs = {**rubric.labs, **labs}
    answers = [(s, *each) for s in sheets for each in _find_answers(s, rubric, labs).items()]
    marks: dict[Attempt, Mark] = {}

    def run(attempts: Collection[Attempt]) -> None:
        new = [each for each in dict.fromkeys(attempts) if each not in marks]
        finished = marks_for(new, limits, jobs)
        marks.update(tqdm(finished, "marking", len(new), unit="answer", delay=1, mininterval=0.5))

    def tried(attempts: list[Attempt]) -> list[Attempt]:
        return [each for each in attempts if each in marks]

    for turn in range(max((len(attempts) for *_, attempts in answers), default=0)):
        run(
            [x[turn] for *_, x in answers if x[turn:] and not any(marks[a].right for a in tried(x))]
        )
    for sheet, item, attempts in answers:
        best = max(tried(attempts), key=lambda each: (marks[each].credit, marks[each].attempted))
        sheet.marks[item], sheet.answers[item] = marks[best], "\n".join(best.code)

    # Where the solution itself would fail, the machine or the limits are at fault.
    failed = [(s, item, x[0].of_solution) for s, item, x in answers if not s.marks[item].right]
    run([solution for *_, solution in failed])
    for sheet, item, solution in failed:
        if not marks[solution].right:
            said = f"Even the solution fails here. {marks[solution].message}"
            sheet.marks[item] = Mark(0, said, judged=False)
        elif sheet.marks[item].judged and item.name in sheet.work.passed:
            sheet.notes.append(f"A stored output says that {item.name} passed, but its code fails.")
    return sheets


def _labs_of(work: Work, labs: Labs) -> list[str]:
    return sorted({lab for _, notebook in work.notebooks for lab in notebook.labs_among(labs)})


def _damage(work: Work) -> list[str]:
    return [f"{file.entry.name} {file.entry.damage}." for file in work.files if file.entry.damage]


def _find_answers(sheet: Sheet, rubric: Rubric, labs: Labs) -> dict[Item, list[Attempt]]:
    """The ways to run each answer. An item with nothing to run gets its mark at once."""
    found = {}
    for lab in rubric.labs:
        files = _files_for(lab, sheet, labs)
        for item in (each for each in rubric.items if each.lab == lab):
            holders = [(file, x) for file, x in files if x.has_written(item.name)]
            if not holders:
                sheet.marks[item] = _why_not(item, [x for _, x in files], sheet.work)
                continue
            file, notebook = holders[0]
            if file != files[0][0]:
                sheet.notes.append(f"{item.name} was taken from {file.label}.")
            if is_question(item.name):
                sheet.marks[item], sheet.answers[item] = BY_HAND, notebook.replies[item.name]
                continue
            program, blank = notebook.program, Attempt(item.name, rubric.own_for(lab), rubric.seed)
            modules = _modules(sheet.work, file)
            found[item] = [
                _filled(blank, notebook, x, modules) for x in program.readings(item.name)
            ]
            if len({program.statements[p].code for p in program.versions(item.name)}) > 1:
                sheet.notes.append(f"{item.name} is written more than once.")
    return found


def _files_for(lab: str, sheet: Sheet, labs: Labs) -> list[tuple[File, Notebook]]:
    """Those that hold any of this lab, the one to mark first."""

    def preference(pair: tuple[File, Notebook]) -> tuple[object, ...]:
        (path, _, order), notebook = pair
        named_otherwise = lab not in path.name and any(other in path.name for other in labs)
        held = sum(name in notebook for name in labs[lab])
        written = sum(map(notebook.has_written, labs[lab]))
        original = not COPY.search(str(path))
        script = path.suffix == ".py"
        return bool(written), not named_otherwise, not script, held, original, order, written

    work = sheet.work
    files = [(file, each) for file, each in work.notebooks if lab in each.labs_among(labs)]
    files.sort(key=preference, reverse=True)
    if len(rivals := [file.label for file, x in files if preference((file, x))[0]]) > 1:
        others = ", ".join(rivals[1:5])
        sheet.notes.append(f"Several files hold this lab. {rivals[0]} was preferred to {others}.")
    if not files:
        names = ", ".join(file.entry.name for file in work.files[:5]) or "nothing"
        others = ", ".join(_labs_of(work, labs))
        sheet.absent[lab] = f"handed in {others} instead" if others else f"no notebook ({names})"
    return files


def _why_not(item: Item, notebooks: list[Notebook], work: Work) -> Mark:
    name = item.name
    if copy := next(filter(None, (each.program.unusable(name) for each in notebooks)), None):
        return Mark(0, f"A syntax error: {copy.error}") if copy.kind == "broken" else BLANK
    if any(name in each.replies for each in notebooks) or not item.points:
        return BLANK
    if damage := _damage(work):
        return Mark(0, damage[0], judged=False)
    if is_question(name) and notebooks:
        return Mark(0, "The place for this reply is gone; look in the notebook.", judged=False)
    return MISSING


def _modules(work: Work, notebook: File) -> dict[str, bytes]:
    """The student's .py files by their own names, and by their paths from the notebook."""
    folder = notebook.path.parent
    files = [(x.path, x.entry.module) for x in work.files if x.entry.module is not None]
    near = {str(x.relative_to(folder)): text for x, text in files if x.is_relative_to(folder)}
    return {path.name: text for path, text in files} | near


def _filled(
    attempt: Attempt, notebook: Notebook, places: Places, modules: dict[str, bytes]
) -> Attempt:
    statements = [notebook.program.statements[place] for place in places]
    code = tuple(each.code for each in statements if not each.reads & NEVER_RUN)
    needed: dict[str, bytes] = {}
    words = {
        name for each in statements for name in each.reads | each.defers if name.endswith(".py")
    }
    while words:
        new = {
            path: source
            for path, source in modules.items()
            if path not in needed
            and f"{PurePosixPath(path).parts[0].removesuffix('.py')}.py" in words
        }
        needed |= new
        words = imported_by(b"\n".join(new.values()).decode(errors="replace"))
    return attempt._replace(
        code=code or ("pass",), modules=tuple(needed.items()), trains=len(code) < len(statements)
    )
