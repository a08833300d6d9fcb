"""A page of feedback for each student, and a page about the class."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from statistics import fmean

from gentools.course.exercise import Mark
from gentools_classroom.grading.marking import Sheet
from gentools_classroom.grading.rubric import Item, Rubric
from gentools_classroom.grading.tables import written
from gentools_classroom.questions import is_question

BODY = "body{font:16px/1.5 system-ui,sans-serif;max-width:52em;margin:2em auto;padding:0 1em}"
STYLE = f"""{BODY}
body{{overflow-wrap:anywhere}}h1{{font-size:1.5em}}h3{{margin-bottom:0}}p,li{{white-space:pre-line}}
table{{border-collapse:collapse;width:100%}}td{{vertical-align:top}}th{{overflow-wrap:normal}}
th,td{{padding:.3em .6em .3em 0;border-bottom:1px solid #ddd;text-align:left}}
td+td{{overflow-wrap:normal}}small{{color:#555;display:block}}
pre{{background:#f4f4f4;padding:.7em;white-space:pre-wrap;font-size:.85em}}"""


def feedback(sheet: Sheet, rubric: Rubric, explain: bool) -> str:
    """It never holds a solution or a model answer. An explanation may hint at one."""
    parts = [_tag("p", _score(sheet, rubric)), *(_tag("p", note) for note in sheet.remarks)]
    for lab in rubric.labs:
        parts.append(_tag("h2", lab))
        for item in (each for each in rubric.marked if each.lab == lab):
            mark, points = sheet.marks[item], sheet.points(item)
            sign = "?" if points is None else "✓" if mark.right else "✗"
            worth = (
                _state(mark, item) if points is None else f"{written(points)} of {item.points:g}"
            )
            parts.append(_tag("h3", f"{sign} {item.name}: {worth}"))
            plain = f"{_state(mark, item).capitalize()}."
            parts.append(_tag("p", mark.message if explain or not mark.attempted else plain))
            if not mark.right and item in sheet.answers:
                parts.append(_tag("pre", sheet.answers[item][-6000:]))
    return _page(sheet.work.name, parts)


def summary(
    sheets: Sequence[Sheet], rubric: Rubric, links: Sequence[str], lists: Mapping[str, list[str]]
) -> str:
    """`lists` are what needs the instructor's attention, by heading."""
    parts = [_tag("p", f"{len(sheets):,} submissions: {mean_of(sheets, rubric)}.")]
    for heading, lines in lists.items():
        parts += [_tag("h2", f"{heading} ({len(lines):,})"), _list(lines)] if lines else []

    exercises = [_tally(item, sheets) for item in rubric.marked]
    parts += [_tag("h2", "Exercises"), _table(("exercise", "right"), exercises)]

    mistakes = Counter(
        (item.title, _gist(mark))
        for sheet in sheets
        for item, mark in sheet.marks.items()
        if _state(mark, item) in ("wrong", "partly right") and not is_question(item.name)
    )
    commonest = [[_with_note(escape(n), said), str(k)] for (n, said), k in mistakes.most_common(30)]
    parts += [_tag("h2", "The commonest mistakes"), _table(("mistake", "students"), commonest)]

    students = [
        [
            _with_note(f'<a href="{link}">{escape(x.work.name)}</a>', "; ".join(x.status)),
            "?" if x.score is None else written(x.score),
        ]
        for x, link in zip(sheets, links, strict=True)
    ]
    parts += [_tag("h2", "Students"), _table(("student", "score"), students)]
    return _page(", ".join(rubric.labs), parts)


def mean_of(sheets: Sequence[Sheet], rubric: Rubric) -> str:
    if not (scores := [sheet.score for sheet in sheets if sheet.score is not None]):
        return "none has a total yet"
    among = f" among the {len(scores):,} with a total" * (len(scores) < len(sheets))
    return f"a mean of {fmean(scores):.1f} out of {rubric.total:g}{among}"


def is_ours(start: bytes) -> bool:
    return start.startswith(b'<!doctype html>\n<html lang="en">\n') and BODY.encode() in start


def _score(sheet: Sheet, rubric: Rubric) -> str:
    if sheet.score is None:
        return "There is no total yet, since some of this is still to be marked."
    return f"{written(sheet.score)} out of {rubric.total:g}"


def _state(mark: Mark, item: Item) -> str:
    if not mark.judged:
        return "still to be marked" if is_question(item.name) else "could not be judged"
    if not mark.attempted:
        return "not attempted"
    return "right" if mark.right else "partly right" if mark.credit else "wrong"


def _tally(item: Item, sheets: Sequence[Sheet]) -> list[str]:
    counts = Counter(_state(sheet.marks[item], item) for sheet in sheets)
    right = counts.pop("right", 0)
    others = ", ".join(f"{count:,} {state}" for state, count in counts.most_common())
    return [_with_note(escape(item.title), others), f"{right / len(sheets):.0%}"]


def _gist(mark: Mark) -> str:
    """The mistake's name if it has one, or else the first part that fails."""
    first, *parts = mark.message.splitlines()
    failed = (line[2:].partition(":")[0] for line in parts if line.startswith("✗"))
    return f"Fails at: {next(failed, '')}." if first.startswith("Right in ") else first


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def _with_note(markup: str, note: str) -> str:
    return markup + _tag("small", note) * bool(note)


def _list(lines: Sequence[str]) -> str:
    items = f"<ul>{''.join(_tag('li', line) for line in lines)}</ul>"
    return items if len(lines) <= 10 else f"<details><summary>Show all</summary>{items}</details>"


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """The cells of `rows` are markup already."""
    top = "".join(_tag("th", cell) for cell in header)
    lines = ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    return "\n".join(["<table>", *(f"<tr>{line}</tr>" for line in (top, *lines)), "</table>"])


def _page(title: str, parts: Iterable[str]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"<style>{STYLE}</style>{_tag('title', title)}"
    return "\n".join(["<!doctype html>", '<html lang="en">', head, _tag("h1", title), *parts, ""])
