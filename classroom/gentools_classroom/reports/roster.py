"""The students in a gradebook, and which submission counts for each of them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gentools_classroom.reports.cells import read_small_table
from gentools_classroom.submissions.platforms import CANVAS, MOODLE
from gentools_classroom.submissions.students import Submission

# The titles of columns in the exports of Canvas and Moodle.
NAME_COLUMNS = (
    "Student",
    "Full name",
    "First name",
    "FirstName",
    "Last name",
    "LastName",
    "Surname",
)
LOGIN_COLUMNS = ("ID", "SIS User ID", "SIS Login ID", "ID number", "Username", "Email address")
NUMBER_COLUMNS = {CANVAS: "ID", MOODLE: "Identifier"}  # The number that is also in a file's name.
CANVAS_TEST_STUDENT = "Student, Test"  # Canvas adds this row to every course.

# The titles of columns in a list of groups, in lower case. The first column found is used.
GROUP_COLUMNS = ("group_name", "group name", "group", "groups", "team")
MEMBER_COLUMNS = (
    "canvas_user_id",
    *(title.casefold() for title in LOGIN_COLUMNS),
    "login_id",
    "user_id",
    "login",
    "email",
    "name",
    "student",
    "full name",
)

Key = tuple[str, str]  # The kind of identifier, and its normalised value.


@dataclass(eq=False)
class Person:
    """One student's row in a gradebook."""

    row_number: int
    cells: dict[str, str]  # By the title of the column.
    group: str = ""
    submission: Submission | None = None  # Their own, or their group's.

    def cell(self, title: str) -> str:
        """Return the cell in this column, or "" if the gradebook has no such column."""
        return self.cells.get(title, "")

    @property
    def name(self) -> str:
        """The student's name. In an anonymous worksheet, it is the participant's number."""
        parts = [self.cell(title) for title in NAME_COLUMNS if self.cell(title)]
        return " ".join(parts) or self.cell("Identifier")

    def identifiers(self) -> set[Key]:
        """Return every identifier under which this student's work might be handed in."""
        keys = {
            _name_key(self.name),
            (CANVAS, self.cell("ID").lstrip("0")),
            (MOODLE, re.sub(r"\D", "", self.cell("Identifier"))),
        }
        for title in LOGIN_COLUMNS:
            login = self.cell(title)
            keys.add(_login_key(login))
            keys.add(_login_key(login.partition("@")[0]))
        return {(kind, value) for kind, value in keys if value}


class Roster:
    """The students of a class, as the gradebook at `path` lists them."""

    def __init__(self, path: Path, header: list[str], people: list[Person]) -> None:
        self.path = path
        self.people = people
        self.unmatched: list[str] = []  # The submissions that belong to no student in the list.
        self._header = header
        self._index: dict[Key, list[Person]] = defaultdict(list)
        for person in people:
            for key in person.identifiers():
                self._index[key].append(person)

    @property
    def missing(self) -> list[str]:
        """The names of the students for whom no submission counts."""
        names = [person.name for person in self.people if person.submission is None]
        return [name for name in names if name != CANVAS_TEST_STUDENT]

    def read_groups(self, path: Path) -> None:
        """Put the students into groups, from a table that has a row for each member."""

        def is_header(titles: set[str]) -> bool:
            return not titles.isdisjoint(GROUP_COLUMNS) and not titles.isdisjoint(MEMBER_COLUMNS)

        table = read_small_table(path, is_header, "a column group, and a column id, email or name")
        titles = [title.casefold() for title in table.header]
        group_column = next(title for title in GROUP_COLUMNS if title in titles)
        for row in table.rows:
            cells = dict(zip(titles, row.cells, strict=True))
            group = cells[group_column]
            if not group:
                continue
            where = f"{path}, row {row.number}"
            person = self._find_member(cells)
            if person is None:
                raise ValueError(f"{where}: this student is not in {self.path}")
            if person.group and words_in(person.group) != words_in(group):
                raise ValueError(f"{where}: {person.name} is also in the group {person.group!r}")
            person.group = group

    def _find_member(self, cells: dict[str, str]) -> Person | None:
        for title in MEMBER_COLUMNS:
            value = cells.get(title, "")
            if title == "canvas_user_id":
                keys = [(CANVAS, value)]
            else:
                keys = [_login_key(value), _name_key(value)]
            person = self._find(keys, value)
            if person is not None:
                return person
        return None

    def match(self, submissions: Sequence[Submission]) -> None:
        """Give each student their own submission, or else that of their group."""
        groups = defaultdict(list)
        for person in self.people:
            if person.group:
                groups[words_in(person.group)].append(person)

        for submission in submissions:
            people = groups.get(words_in(_sender_of(submission)))
            if people is None:
                sender = self._find(self._keys_of(submission), submission.student)
                people = [] if sender is None else [sender]
            if not people:
                self.unmatched.append(submission.student)
            for person in people:
                self._assign(submission, person)

        if len(self.unmatched) == len(submissions):
            raise self._no_match_error(submissions)
        for members in groups.values():
            self._share_within(members)
        if not groups:
            self._require_no_group_uploads()

    def _keys_of(self, submission: Submission) -> list[Key]:
        """The platform's own number is used if the gradebook has it, and else a login or a name."""
        upload = submission.upload
        if upload is not None and NUMBER_COLUMNS.get(upload.platform) in self._header:
            return [(upload.platform, upload.id)]
        sender = _sender_of(submission)
        return [_login_key(sender), _name_key(sender)]

    def _find(self, keys: list[Key], description: str) -> Person | None:
        """Return the student with the first of the keys that anyone has."""
        for key in keys:
            people = self._index.get(key, [])
            if len(people) > 1:
                rows = f"rows {people[0].row_number} and {people[1].row_number}"
                raise ValueError(f"{self.path}: {rows} both fit {description}")
            if people:
                return people[0]
        return None

    def _assign(self, submission: Submission, person: Person) -> None:
        if person.submission is not None:
            both = f"{person.submission.student} and {submission.student}"
            raise ValueError(f"{self.path}: row {person.row_number} fits both {both}")
        person.submission = submission
        if re.search(r"\blate\b", person.cell("Status")):  # Moodle's worksheet says so.
            submission.late = True

    def _share_within(self, members: list[Person]) -> None:
        """Give the one submission of a group to those members who have none."""
        submissions = [member.submission for member in members if member.submission is not None]
        waiting = [member for member in members if member.submission is None]
        if not submissions or not waiting:
            return
        if len(submissions) > 1:
            raise ValueError(
                f"{submissions[0].student} and {submissions[1].student} both handed in work for "
                f"the group {members[0].group!r}, so the mark of {waiting[0].name} is unclear.\n"
                "Keep only one submission of that group."
            )
        for member in waiting:
            member.submission = submissions[0]

    def _require_no_group_uploads(self) -> None:
        """Stop if this seems to be group work, of which the mark would reach only one member.

        Canvas names a group's file with the name of the group, and the number of one member.
        """
        named_otherwise = []
        for person in self.people:
            upload = person.submission.upload if person.submission else None
            if upload is None or upload.platform != CANVAS or not upload.name:
                continue
            sender = _unaccented(upload.name)
            if any(word in sender for word in _unaccented(person.name).split()):
                return
            named_otherwise.append(f"the file of {person.name} is named {upload.name!r}")
        if named_otherwise and self.missing:
            raise ValueError(
                f"this looks like group work: {named_otherwise[0]}.\nPass --groups with the list "
                "of groups that Canvas exports, so that every member gets the mark."
            )

    def _no_match_error(self, submissions: Sequence[Submission]) -> ValueError:
        if any(submission.student.startswith("anon ") for submission in submissions):
            reason = "Canvas hides who is who until it has posted the grades"
        else:
            reason = f"{submissions[0].student!r} is no row's id, login, e-mail address or name"
        return ValueError(f"no submission fits a row of {self.path}: {reason}")


def words_in(text: str) -> str:
    """Return the words of a text in lower case, with one space between them and no punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def _unaccented(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text)
    return words_in("".join(letter for letter in letters if not unicodedata.combining(letter)))


def _sender_of(submission: Submission) -> str:
    """Return the name on a submission, without a platform's number or a section's folder."""
    if submission.upload is not None:
        return submission.upload.name
    return submission.student.rpartition("/")[2]


def _name_key(name: str) -> Key:
    """The words are sorted, so that `King, Ada` and `Ada King` are the same."""
    return "name", " ".join(sorted(words_in(name).split()))


def _login_key(login: str) -> Key:
    """Leading zeros are ignored, because a spreadsheet may have dropped them from an id."""
    return "login", login.casefold().lstrip("0")
