"""Reads who sent a file, and when, from the name that Canvas, Moodle or Blackboard gave it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple

CANVAS, MOODLE, BLACKBOARD = "Canvas", "Moodle", "Blackboard"

# For example `kingada_LATE_1234_99887_lab.ipynb`, or `anon_Ab3xZ_99887_lab.ipynb`.
CANVAS_NAME = re.compile(
    r"""
    (?: (?P<late_anonymous>LATE_)? anon_ (?P<anonymous_id>[A-Za-z0-9]{5})
      | (?P<name>[^\WA-Z]*?) _ (?P<late>LATE_|late_)? (?P<id>[1-9]\d*)
    )
    _ (?: (?P<upload_id>[1-9]\d*) _ (?P<file>.+) | (?:text|link)\.html )
    """,
    re.VERBOSE,
)
# For example `Ada King_71_assignsubmission_file_lab.ipynb`.
MOODLE_NAME = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]*_?(?P<file>.*)")
# For example `Lab 1_aking_attempt_2026-10-01-09-30-00_lab.ipynb`.
BLACKBOARD_NAME = re.compile(
    r"(?P<title_and_user>.+?_.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})_?(?P<file>.*)"
)
# What Colab, Jupyter, Windows, macOS and browsers add to the name of a copy.
COPY_MARK = re.compile(r"(?i)^copy of |-copy\d+| - copy| copy( \d+)?(?=\.|$)| ?\(\d{1,3}\)")


class Upload(NamedTuple):
    """What the name of one uploaded file or folder says."""

    platform: str
    name: str
    id: str  # The platform's number for the student. Blackboard gives none.
    file: str  # The name that the student gave the file.
    order: int = 0  # This is higher for a later upload.
    late: bool = False

    @property
    def student(self) -> str:
        """The student's name in the marks. The number tells apart students with one name."""
        return f"{self.name} {self.id}".strip()


def uploads_among(names: Sequence[str]) -> dict[str, Upload]:
    """Return an `Upload` for each of the names in one folder that a platform gave."""
    uploads = _moodle_uploads(names) | _blackboard_uploads(names)
    # Canvas's pattern is the least specific, so it gets only the names that are left.
    return _canvas_uploads([name for name in names if name not in uploads]) | uploads


def _matches(pattern: re.Pattern[str], names: Sequence[str]) -> dict[str, re.Match[str]]:
    return {name: found for name in names if (found := pattern.fullmatch(name))}


def _moodle_uploads(names: Sequence[str]) -> dict[str, Upload]:
    return {
        name: Upload(MOODLE, found["name"], found["id"], found["file"])
        for name, found in _matches(MOODLE_NAME, names).items()
    }


def _blackboard_uploads(names: Sequence[str]) -> dict[str, Upload]:
    matches = _matches(BLACKBOARD_NAME, names)
    # The title and the user name may both contain underscores. The title is the shared part.
    shared = commonprefix([found["title_and_user"] for found in matches.values()])  # noqa: RUF071
    user_start = shared.rfind("_") + 1

    uploads = {}
    for name, found in matches.items():
        user = found["title_and_user"][user_start:]
        time = int(found["time"].replace("-", ""))
        uploads[name] = Upload(BLACKBOARD, user, "", found["file"], order=time)
    return uploads


def _canvas_uploads(names: Sequence[str]) -> dict[str, Upload]:
    """A name like `lab_2026_11_ada.ipynb` fits Canvas's pattern by accident.

    Such names are found by their numbers: Canvas never gives one to two people, or to two files.
    """
    uploads = {name: _canvas_upload(found) for name, found in _matches(CANVAS_NAME, names).items()}
    people = defaultdict(set)
    files = defaultdict(set)
    for upload in uploads.values():
        people[upload.id].add(upload.name)
        files[upload.id, upload.order].add(COPY_MARK.sub("", upload.file).partition(".")[0])
    return {
        name: upload
        for name, upload in uploads.items()
        if len(people[upload.id]) == 1 and len(files[upload.id, upload.order]) == 1
    }


def _canvas_upload(found: re.Match[str]) -> Upload:
    is_anonymous = found["anonymous_id"] is not None
    return Upload(
        platform=CANVAS,
        name="anon" if is_anonymous else found["name"],
        id=found["anonymous_id"] if is_anonymous else found["id"],
        # Canvas renames a second upload of `lab.ipynb` to `lab-1.ipynb`.
        file=re.sub(r"-\d{1,2}(?=\.\w+$)", "", found["file"] or ""),
        order=int(found["upload_id"] or 0),
        late=bool(found["late"] or found["late_anonymous"]),
    )
