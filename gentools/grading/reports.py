"""The marks as a CSV file, a page for each student, and a page about the class."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from statistics import fmean
from urllib.parse import quote

from gentools._files import atomic_write
from gentools.grading.marking import Marked
from gentools.grading.rubric import Rubric

STYLE = """body{font:16px/1.5 system-ui,sans-serif;max-width:52em;margin:2em auto;padding:0 1em}
table{border-collapse:collapse}th,td{padding:.3em .8em;border-bottom:1px solid #ddd;text-align:left}
td{vertical-align:top}td:last-child{overflow-wrap:anywhere}
pre{background:#f4f4f4;padding:.7em;overflow-x:auto}"""


def companions(out: Path) -> tuple[Path, Path]:
    """The folder of feedback pages and the summary that go with the CSV file `out`."""
    return out.with_name(f"{out.stem}-feedback"), out.with_name(f"{out.stem}-summary.html")


def write_reports(out: Path, marked: Sequence[Marked], rubric: Rubric) -> None:
    feedback, summary = companions(out)
    pages = _file_names(sheet.student for sheet in marked)
    for sheet, page in zip(marked, pages, strict=True):
        _write(feedback / page, _feedback(sheet, rubric))
    _write(summary, _summary(marked, rubric, [quote(f"{feedback.name}/{page}") for page in pages]))
    _write(out, _csv(marked, rubric))


def _write(path: Path, text: str) -> None:
    atomic_write(path, text.encode(errors="replace"))


def _csv(marked: Sequence[Marked], rubric: Rubric) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["student", "score", "out_of", *rubric.points])
    for sheet in marked:
        points = sheet.points(rubric).values()
        numbers = sum(points), sum(rubric.points.values()), *points
        # A spreadsheet would take a name that starts like this for a formula.
        name = re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", sheet.student)
        writer.writerow([name, *(f"{number:g}" for number in numbers)])
    return text.getvalue()


def _file_names(students: Iterable[str]) -> list[str]:
    """Names that every system allows, and that differ even where case does not count."""
    names: dict[str, str] = {}
    for student in students:
        name = stem = re.sub(r"[^\w-]+", "_", student)[:60].strip("_-") or "student"
        copies = 1
        while name.casefold() in names:
            name = f"{stem}-{(copies := copies + 1)}"
        names[name.casefold()] = f"{name}.html"
    return list(names.values())


def _feedback(sheet: Marked, rubric: Rubric) -> str:
    points = sheet.points(rubric)
    parts = [_tag("p", f"{sum(points.values()):g} out of {sum(rubric.points.values()):g}")]
    parts += [_tag("p", note) for note in sheet.notes]
    for lab, names in rubric.labs.items():
        parts.append(_tag("h2", lab))
        for name, worth in names.items():
            right, message = sheet.verdicts[name]
            parts.append(
                _tag("h3", f"{'✓' if right else '✗'} {name}: {points[name]:g} of {worth:g}")
            )
            parts.append(_tag("p", message))
            if not right and name in sheet.code:
                parts.append(_tag("pre", sheet.code[name][-4000:]))
    return _page(sheet.student, parts)


def _summary(marked: Sequence[Marked], rubric: Rubric, links: Sequence[str]) -> str:
    scores, total = [sum(s.points(rubric).values()) for s in marked], sum(rubric.points.values())
    wrong = Counter(
        (name, v.message) for s in marked for name, v in s.verdicts.items() if not v.right
    )
    shares = {name: fmean(s.verdicts[name].right for s in marked) for name in rubric.points}
    mistakes = [(count, *mistake) for mistake, count in wrong.most_common(30)]
    students = [
        f'<tr><td><a href="{link}">{escape(sheet.student)}</a></td>'
        f"{_tag('td', f'{score:g}')}{_tag('td', ' '.join(sheet.notes))}</tr>"
        for sheet, score, link in zip(marked, scores, links, strict=True)
    ]
    parts = [
        _tag(
            "p",
            f"{len(marked):,} submissions, with a mean of {fmean(scores):.1f} out of {total:g}.",
        ),
        _tag("h2", "The commonest mistakes"),
        _table(("students", "exercise", "mistake"), map(_row, mistakes)),
        _tag("h2", "Exercises"),
        _table(("exercise", "right"), (_row((n, f"{share:.0%}")) for n, share in shares.items())),
        _tag("h2", "Students"),
        _table(("student", "score", "notes"), students),
    ]
    return _page(", ".join(rubric.labs), parts)


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def _row(cells: Iterable[object], tag: str = "td") -> str:
    return f"<tr>{''.join(_tag(tag, cell) for cell in cells)}</tr>"


def _table(header: Iterable[str], rows: Iterable[str]) -> str:
    return "\n".join(["<table>", _row(header, "th"), *rows, "</table>"])


def _page(title: str, parts: Iterable[str]) -> str:
    head = f'<meta charset="utf-8">{_tag("title", title)}<style>{STYLE}</style>'
    return "\n".join(["<!doctype html>", '<html lang="en">', head, _tag("h1", title), *parts, ""])
