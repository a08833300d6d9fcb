"""A platform's list of the class, filled in with marks so that it can be imported again."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from gentools_classroom.grading.marking import Sheet
from gentools_classroom.grading.submissions import Work
from gentools_classroom.grading.tables import csv_text, number_in, read_table, written

STATUS = "Submission status"  # a column of ours, which importers pass over
NAMES = "Student", "Full name", "First name", "FirstName", "Last name", "LastName", "Surname"
LOGINS = "SIS User ID", "SIS Login ID", "ID number", "Username", "Email address"
# Importers need these spelt just so, and Canvas needs its own in this order.
CANVAS = ["Student", "LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID"]
CANVAS += ["Integration ID", "Root Account", "Section"]
OTHERS = "Identifier", "Grade", "Maximum Grade", "Status", "Last modified (grade)"
SPELLING = {title.casefold(): title for title in (*NAMES, *LOGINS, *CANVAS, *OTHERS)}
KINDS = [{"student", "id"}, {"lastname", "id"}, {"identifier", "grade"}]
KINDS += [{"first name", "surname"}, {"first name", "last name"}]
ASSIGNMENT = re.compile(r"(?i)(.+) \(\d+\)|assignment: (.+) \(real\)")  # Canvas's, or Moodle's


class Gradebook:
    """Canvas's gradebook, or Moodle's, or Moodle's grading worksheet for one assignment."""

    def __init__(self, path: Path, column: str | None, labs: Collection[str], total: float) -> None:
        wanted = "an export from Canvas or Moodle, in English"
        self.path, self._total = path, total
        table = read_table(path, lambda cells: any(x <= cells for x in KINDS), wanted)
        titles = [SPELLING.get(title.casefold(), title) for title in table.header]
        self._delimiter, is_canvas = table.delimiter.replace("\t", ","), "ID" in titles
        first = [titles.index(title) for title in CANVAS if is_canvas and title in titles]
        order = [*first, *(place for place in range(len(titles)) if place not in first)]
        self._header = [titles[place] for place in order]
        rows = {number: [row[place] for place in order] for number, row in table.rows.items()}
        self._people = {number: row for number, row in rows.items() if self._is_person(row)}
        self._points = self._points_row(rows) if is_canvas else []
        self._require_whole_ids()
        self.column = self._header[self._choose(column, labs)]
        self.out_of = self._scale()
        if STATUS not in self._header:
            self._add(STATUS, "(read only)")
        self._rows: dict[str, int] = {}  # of each student who handed in
        self.unmatched: list[str] = []

    def match(self, works: Sequence[Work]) -> None:
        """By the platform's own number where there is one, and otherwise by a login or a name."""
        index = defaultdict(set)
        for number, row in self._people.items():
            for key in self._keys(row):
                index[key].add(number)
        owners: dict[int, str] = {}
        for work in works:
            rows = sorted(next(filter(None, map(index.get, self._keys_of(work))), ()))
            if len(rows) > 1:
                raise ValueError(f"{self.path}: rows {rows[0]} and {rows[1]} both fit {work.name}")
            if not rows:
                self.unmatched.append(work.name)
            elif (other := owners.setdefault(rows[0], work.name)) != work.name:
                raise ValueError(f"{self.path}: row {rows[0]} fits both {other} and {work.name}")
            else:
                self._rows[work.name] = rows[0]
                work.late |= bool(
                    re.search(r"\blate\b", self._cell(self._people[rows[0]], "Status"))
                )
        if not owners:
            anonymous = any(work.name.startswith("anon ") for work in works)
            why = "Canvas hides who is who until it has posted the grades" * anonymous
            why = why or f"{works[0].name!r} is no row's id, login, e-mail address or name"
            raise ValueError(f"no submission fits a row of {self.path}: {why}")

    @property
    def missing(self) -> list[str]:
        """Those who handed in nothing, less the made-up student that Canvas adds."""
        found = set(self._rows.values())
        names = (self._name(row) for number, row in self._people.items() if number not in found)
        return [name for name in names if name != "Student, Test"]

    def text(self, sheets: Sequence[Sheet]) -> str:
        """The mark of work that is missing, excused or not yet fully marked stays as it was."""
        mark, status = self._header.index(self.column), self._header.index(STATUS)
        handed_in = {self._rows[x.work.name]: x for x in sheets if x.work.name in self._rows}
        for number, row in self._people.items():
            if (sheet := handed_in.get(number)) is None:
                row[status] = "missing"
                continue
            row[status] = "; ".join(sheet.status)
            if sheet.score is not None and row[mark].upper() != "EX":
                row[mark] = written(round(sheet.score / (self._total or 1) * self.out_of, 2))
        rows = filter(None, [self._header, self._points, *self._people.values()])
        return "\ufeff" + csv_text(rows, self._delimiter)

    def _is_person(self, row: list[str]) -> bool:
        """And not a row of totals, or Canvas's row of posting policies."""
        ids = self._cells(row, "ID", *LOGINS, "Full name", "Last name", "Surname")
        has_id = any(ids) or re.search(r"\d", self._cell(row, "Identifier"))
        return bool(has_id) and _words(row[0]) not in ("total", "sum", "mean", "average")

    def _points_row(self, rows: dict[int, list[str]]) -> list[str]:
        others = {n: row for n, row in rows.items() if n not in self._people and row[0]}
        found = [row for row in others.values() if _words(row[0]) == "points possible"]
        if others and not found:
            raise ValueError(f"{self.path}, row {min(others)}: no student, and no Points Possible")
        return ["Points Possible", *(found[0][1:] if found else [""] * len(self._header[1:]))]

    def _scale(self) -> float:
        cells = {self._cell(row, "Maximum Grade") for row in self._people.values()}
        cells |= {self._cell(self._points, self.column)} if self._points else set()
        numbers = {number_in(cell) for cell in cells if cell}
        if None in numbers or len(numbers) > 1:
            listed = ", ".join(sorted(filter(None, cells)))
            raise ValueError(f"{self.path}: {self.column} is out of {listed}, and not one number")
        return max(filter(None, numbers), default=self._total)

    def _choose(self, asked: str | None, labs: Collection[str]) -> int:
        """A column that holds marks is taken only if asked for, or named just as the lab is."""
        if "Identifier" in self._header:
            return self._header.index("Grade")
        found = ((place, ASSIGNMENT.fullmatch(title)) for place, title in enumerate(self._header))
        titles = {place: _words(each[1] or each[2]) for place, each in found if each}
        name = asked or ", ".join(labs)
        chosen = [place for place, title in enumerate(self._header) if title == name]
        chosen = chosen or [place for place, title in titles.items() if title == _words(name)]
        if not (chosen or asked):
            empty = [
                p for p in titles if all(row[p] in ("", "-", "EX") for row in self._people.values())
            ]
            clues = [_clues(lab) for lab in labs]
            chosen = [p for p in empty if any(clue.search(titles[p]) for clue in clues)]
            chosen = chosen or (empty if len(titles) == 1 else [])
        if len(chosen) > 1 or (asked and not chosen):
            listed = "; ".join(self._header[place] for place in chosen or titles)
            raise ValueError(f"{self.path}: with --column, choose one of these: {listed}")
        return chosen[0] if chosen else self._add(name, written(self._total))

    def _add(self, title: str, points: str) -> int:
        for row in filter(None, [self._points, *self._people.values()]):
            row.append(points if row is self._points else "")
        self._header.append(title)
        return len(self._header) - 1

    def _require_whole_ids(self) -> None:
        for number, row in self._people.items():
            for cell in self._cells(row, "ID", *LOGINS):
                if re.fullmatch(r"\d+[.,]\d+[Ee]\+\d+|\d+[.,]0+|\d{1,3}([,. ]\d{3})+", cell):
                    raise ValueError(
                        f"{self.path}, row {number}: a spreadsheet has made {cell!r} of an id.\n"
                        "Export the file again, and use it as it comes."
                    )

    def _keys(self, row: list[str]) -> set[tuple[str, str]]:
        logins = self._cells(row, "ID", *LOGINS)
        keys = {("login", _login(x)) for each in logins for x in (each, each.partition("@")[0])}
        keys |= {("Canvas", _login(self._cell(row, "ID"))), ("name", _sorted(self._name(row)))}
        keys |= {("Moodle", re.sub(r"\D", "", self._cell(row, "Identifier")))}
        return {key for key in keys if key[1]}

    def _keys_of(self, work: Work) -> list[tuple[str, str]]:
        upload = work.upload
        if upload and {"Canvas": "ID", "Moodle": "Identifier"}.get(upload.platform) in self._header:
            return [(upload.platform, upload.id)]
        name = upload.name if upload else work.name.rpartition("/")[2]
        return [("login", _login(name)), ("name", _sorted(name))]

    def _name(self, row: list[str]) -> str:
        return " ".join(filter(None, self._cells(row, *NAMES))) or self._cell(row, "Identifier")

    def _cell(self, row: list[str], title: str) -> str:
        return row[self._header.index(title)] if title in self._header else ""

    def _cells(self, row: list[str], *titles: str) -> list[str]:
        return [self._cell(row, title) for title in titles]


def _clues(lab: str) -> re.Pattern[str]:
    """`02_schedulers` may be called Schedulers, or Lab 2."""
    number, topic = re.findall(r"(?s)^0*(\d*)(.*)", lab)[0]
    numbered = rf"|\blab ?0*{number or 0}\b" * lab[0].isdigit()
    return re.compile(rf"\b{_words(topic) or _words(lab)}\b{numbered}")


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).casefold()))


def _sorted(name: str) -> str:
    return " ".join(sorted(_words(name).split()))


def _login(text: str) -> str:
    """A spreadsheet may have dropped an id's leading zeros."""
    return text.casefold().lstrip("0")
