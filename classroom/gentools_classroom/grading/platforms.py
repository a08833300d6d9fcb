"""What the name of an uploaded file says about who sent it, and when."""

import re
from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple

CANVAS = re.compile(
    r"(?:(?P<late_anon>LATE_)?anon_(?P<anon>[A-Za-z0-9]{5})"
    r"|(?P<name>[^\WA-Z]*?)_(?P<late>LATE_|late_)?(?P<id>[1-9]\d*))"
    r"_(?:(?P<upload>[1-9]\d*)_(?P<file>.+)|(?:text|link)\.html)"
)
MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]*_?(?P<file>.*)")
BLACKBOARD = re.compile(r"(?P<who>.+?_.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})_?(?P<file>.*)")
COPY = re.compile(r"(?i)^copy of |-copy\d+| - copy| copy( \d+)?(?=\.|$)| ?\(\d{1,3}\)")


class Upload(NamedTuple):
    platform: str
    name: str
    id: str
    file: str  # as the student called it
    order: int = 0  # higher for a later upload
    late: bool = False

    @property
    def student(self) -> str:
        return f"{self.name} {self.id}".strip()


def uploads_among(names: Sequence[str]) -> dict[str, Upload]:
    """For those of the names in one folder that a platform gave."""
    others = _moodle(names) | _blackboard(names)
    return _canvas([name for name in names if name not in others]) | others


def _moodle(names: Sequence[str]) -> dict[str, Upload]:
    found = filter(None, map(MOODLE.fullmatch, names))
    return {x[0]: Upload("Moodle", x["name"], x["id"], x["file"]) for x in found}


def _blackboard(names: Sequence[str]) -> dict[str, Upload]:
    found = list(filter(None, map(BLACKBOARD.fullmatch, names)))
    # A title and a user name may both hold underscores. The title is what everyone shares.
    start = commonprefix([x["who"] for x in found]).rfind("_") + 1  # noqa: RUF071
    return {
        x[0]: Upload("Blackboard", x["who"][start:], "", x["file"], int(x["time"].replace("-", "")))
        for x in found
    }


def _canvas(names: Sequence[str]) -> dict[str, Upload]:
    """Less those that only look like it: Canvas gives no number to two people, or to two files."""
    uploads = {}
    for x in filter(None, map(CANVAS.fullmatch, names)):
        who = ("anon", x["anon"]) if x["anon"] else (x["name"], x["id"])
        file = re.sub(r"-\d{1,2}(?=\.\w+$)", "", x["file"] or "")  # as a second upload is renamed
        late = bool(x["late"] or x["late_anon"])
        uploads[x[0]] = Upload("Canvas", *who, file, int(x["upload"] or 0), late)
    people, files = defaultdict(set), defaultdict(set)
    for each in uploads.values():
        people[each.id].add(each.name)
        files[each.id, each.order].add(COPY.sub("", each.file).partition(".")[0])
    return {
        name: each
        for name, each in uploads.items()
        if len(people[each.id]) == len(files[each.id, each.order]) == 1
    }
