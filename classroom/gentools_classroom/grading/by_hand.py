"""The sheet of what a person must mark: written replies, and code that could not be judged."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gentools.course.exercise import Mark
from gentools_classroom.grading.marking import Sheet
from gentools_classroom.grading.rubric import Item, Rubric
from gentools_classroom.grading.tables import as_text, as_typed, csv_text, number_in, read_table
from gentools_classroom.questions import is_question

FORMAT = "v1"  # which starts every key
LONGEST_REPLY = 20_000  # a spreadsheet's cell holds 32,767 characters


class Row(NamedTuple):
    question: str
    student: str
    reply: str
    out_of: str
    mark: str
    comment: str
    key: str  # of the student, the question and the reply, so that a mark fits no other


class ByHand:
    def __init__(self, path: Path, rubric: Rubric) -> None:
        """Reads what has been filled in, if the sheet is there."""
        self.rubric, self.filled = rubric, dict(_filled_rows(path, rubric) if path.exists() else ())
        self.rows: list[Row] = []

    def merge(self, sheets: Sequence[Sheet]) -> None:
        """Give each sheet the marks that were filled in for it."""
        for item in self.rubric.items:
            for sheet in (each for each in sheets if not each.marks[item].judged):
                row = _row(sheet, item)
                if given := self.filled.pop(row.key, None):
                    row = row._replace(mark=given.mark, comment=given.comment)
                if (points := number_in(row.mark)) is not None:
                    credit = points / item.points if item.points else 0
                    sheet.marks[item] = Mark(credit, row.comment or "Marked by hand.")
                self.rows.append(row)

    def text(self) -> str | None:
        """Marks for replies that have changed, or for other labs, are kept at the end."""
        rows = [*self.rows, *self.filled.values()]
        return (
            "\ufeff" + csv_text([Row._fields, *(map(as_text, x) for x in rows)]) if rows else None
        )


def _row(sheet: Sheet, item: Item) -> Row:
    answer, student = sheet.answers.get(item, ""), sheet.work.name
    digest = hashlib.sha256(ascii((student, item.lab, item.name, answer)).encode()).hexdigest()
    is_reply = answer and is_question(item.name)
    reply = answer if is_reply else f"{sheet.marks[item].message}\n\n{answer}".strip()
    if len(reply) > LONGEST_REPLY:
        reply = f"{reply[:LONGEST_REPLY]}\n[The rest is in the notebook.]"
    return Row(item.title, student, reply, f"{item.points:g}", "", "", f"{FORMAT}-{digest[:12]}")


def _filled_rows(path: Path, rubric: Rubric) -> Iterator[tuple[str, Row]]:
    table = read_table(path, {*Row._fields}.issubset, f"a sheet to mark: {', '.join(Row._fields)}")
    if extra := [title for title in table.header if title.casefold() not in Row._fields]:
        raise ValueError(f"{path}: the column {extra[0]!r} would be lost. Move it to another file.")
    worth = {item.title: item.points for item in rubric.items}
    marks: dict[str, str] = {}
    titles = [title.casefold() for title in table.header]
    places = [titles.index(name) for name in Row._fields]
    for number, cells in table.rows.items():
        row, where = Row(*(as_typed(cells[place]) for place in places)), f"{path}, row {number}"
        if not (row.mark or row.comment):
            continue
        if not row.key.startswith(f"{FORMAT}-"):
            raise ValueError(f"{where}: the key {row.key!r} is not one that this gentools wrote")
        points, most = number_in(row.mark), worth.get(row.question, float("inf"))
        if row.mark and (points is None or points > most):
            allowed = (
                f"a number from 0 to {most:g}" if most else "wanted until the rubric has points"
            )
            raise ValueError(f"{where}: the mark {row.mark!r} is not {allowed}")
        if marks.setdefault(row.key, row.mark) != row.mark:
            raise ValueError(f"{where}: this reply has another mark higher up")
        yield row.key, row
