"""Marks a whole class: finds the answers, runs them, and decides on a mark for each."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tqdm import tqdm

from gentools.course.exercise import Mark
from gentools_classroom.marking.answers import Answer, find_answers, labs_in, mark_for_newer_python
from gentools_classroom.marking.attempt import Attempt
from gentools_classroom.marking.results import Result
from gentools_classroom.marking.workers import Limits, run_attempts
from gentools_classroom.rubric import Rubric
from gentools_classroom.submissions.reading import LabContents
from gentools_classroom.submissions.students import Submission


def labs_handed_in(submissions: Sequence[Submission], labs: LabContents) -> list[str]:
    """Return the labs that were handed in at least half as often as the most common one.

    So one student who uploads the wrong notebook does not add a lab for everyone.
    """
    counts = Counter(lab for submission in submissions for lab in labs_in(submission, labs))
    if not counts:
        return []
    return [lab for lab in labs if counts[lab] >= max(counts.values()) / 2]


def mark_all(
    submissions: Sequence[Submission],
    rubric: Rubric,
    limits: Limits,
    jobs: int,
    known_labs: LabContents | None = None,
) -> list[Result]:
    """Return a result for each submission.

    `known_labs` are all the labs that a file might be, whether they are marked or not.
    """
    labs = {**rubric.labs, **(known_labs or {})}
    results = [Result(each, notes=[*each.notes, *each.damage]) for each in submissions]
    answers = [answer for result in results for answer in find_answers(result, rubric, labs)]

    runner = _Runner(limits, jobs)
    _run_until_right(answers, runner)
    for answer in answers:
        best = runner.best_of(answer.attempts)
        answer.result.marks[answer.item] = runner.marks[best]
        answer.result.answers[answer.item] = "\n".join(best.code or ())

    failed = [answer for answer in answers if not answer.result.marks[answer.item].right]
    runner.run(answer.attempts[0].of_solution for answer in failed)
    for answer in failed:
        _review_failure(answer, solution_mark=runner.marks[answer.attempts[0].of_solution])
    return results


class _Runner:
    """Runs attempts and remembers their marks, so that equal answers are run only once."""

    def __init__(self, limits: Limits, jobs: int) -> None:
        self._limits = limits
        self._jobs = jobs
        self.marks: dict[Attempt, Mark] = {}

    def run(self, attempts: Iterable[Attempt]) -> None:
        """Run those of the attempts that have no mark yet."""
        new = [attempt for attempt in dict.fromkeys(attempts) if attempt not in self.marks]
        finished = run_attempts(new, self._limits, self._jobs)
        self.marks.update(
            tqdm(finished, desc="marking", total=len(new), unit="answer", delay=1, mininterval=0.5)
        )

    def best_of(self, attempts: list[Attempt]) -> Attempt:
        """Return the attempt with the highest mark, among those that have been run."""
        tried = [attempt for attempt in attempts if attempt in self.marks]
        return max(tried, key=lambda each: (self.marks[each].credit, self.marks[each].attempted))


def _run_until_right(answers: list[Answer], runner: _Runner) -> None:
    """Run every answer's first attempt, then the second of those that failed, and so on."""
    index = 0
    while answers:
        runner.run(answer.attempts[index] for answer in answers)
        index += 1
        answers = [
            answer
            for answer in answers
            if index < len(answer.attempts)
            and not runner.marks[runner.best_of(answer.attempts)].right
        ]


def _review_failure(answer: Answer, solution_mark: Mark) -> None:
    """Leave a failed answer for a person to mark, if the failure may not be the student's fault."""
    result, item = answer.result, answer.item
    if not solution_mark.right:  # Then the machine or the limits are the cause.
        message = f"Even the solution fails here. {solution_mark.message}"
        result.marks[item] = Mark(0, message, judged=False)
    elif answer.too_new is not None:
        result.marks[item] = mark_for_newer_python(answer.too_new)
    elif result.marks[item].judged:
        notebooks = [notebook for _, notebook in result.submission.notebooks]
        if any(item.name in notebook.passed for notebook in notebooks):
            result.notes.append(
                f"A stored output says that {item.name} passed, but its code fails."
            )
