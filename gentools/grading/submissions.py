"""Who handed in which files, in a folder or a zip as learning platforms export them."""

import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os.path import commonprefix
from pathlib import Path

from gentools._places import NOTEBOOKS

Entry = Path | zipfile.Path
DEEPEST = 8
LITTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}
LISTINGS = {"index.html", "submission_metadata.yml", "readme.md"}  # a platform's, and no student's
PLATFORMS = [
    re.compile(r"(.+?)_(?:LATE_)?(\d{3,})_\d{3,}_.+"),  # Canvas: name, user, file
    re.compile(r"(.+?)_(\d+)_assignsubmission_.*"),  # Moodle: name, participant
]
BLACKBOARD = re.compile(r"(.+?_.+?)_attempt_\d{4}(?:-\d\d){5}.*")  # title and user name


@contextmanager
def opened(source: Path, ignoring: Collection[Path] = ()) -> Iterator[dict[str, list[Entry]]]:
    """Each student's files. A zip is read where it lies, and never unpacked."""
    if source.is_dir():
        yield _students(source, ignoring)
    elif source.suffix.lower() == ".zip":
        try:
            archive = zipfile.ZipFile(source)
        except zipfile.BadZipFile:
            raise ValueError(f"{source} is not a whole zip file; download it again") from None
        with archive:
            yield _students(zipfile.Path(archive), ())
    elif source.is_file():
        yield {source.stem: [source]}
    else:
        raise ValueError(f"there is no folder, zip or notebook called {source}")


def files_in(entry: Entry, depth: int = 0) -> list[Entry]:
    if not entry.is_dir():
        return [entry]
    inside = _children(entry) if depth < DEEPEST else []
    return [file for child in inside for file in files_in(child, depth + 1)]


def _children(folder: Entry) -> list[Entry]:
    shown = (x for x in folder.iterdir() if not x.name.startswith((".", "~$")))
    return sorted((x for x in shown if x.name.lower() not in LITTER), key=lambda x: x.name)


def _students(root: Entry, ignoring: Collection[Path]) -> dict[str, list[Entry]]:
    entries = [
        entry
        for entry in _children(root)
        if entry.name.lower() not in LISTINGS
        and not (isinstance(entry, Path) and entry.resolve() in ignoring)
    ]
    if len(entries) == 1 and entries[0].is_dir() and _holds_a_class(entries[0]):
        return _students(entries[0], ignoring)
    # A title and a user name may both hold underscores. The title is what everyone shares.
    titled = [found[1] for entry in entries if (found := BLACKBOARD.fullmatch(entry.name))]
    title = commonprefix(titled).rpartition("_")[0]  # noqa: RUF071
    students: dict[str, list[Entry]] = {}
    for entry in entries:
        students.setdefault(_student(entry, title), []).extend(files_in(entry))
    return students


def _holds_a_class(folder: Entry) -> bool:
    """Zipping a folder wraps the class in it. A lone student's files have the labs' names."""
    children, labs = _children(folder), {path.name for path in NOTEBOOKS.glob("*.ipynb")}
    work = [x for x in children if any(f.name.endswith((".ipynb", ".zip")) for f in files_in(x))]
    names = {re.sub(r" ?\(\d+\)", "", entry.name) for entry in work}
    return len(children) > 1 and not (names and names <= labs)


def _student(entry: Entry, title: str) -> str:
    if found := BLACKBOARD.fullmatch(entry.name):
        return found[1].removeprefix(f"{title}_")
    for pattern in PLATFORMS:
        if found := pattern.fullmatch(entry.name):
            return " ".join(found.groups())
    return entry.name if entry.is_dir() else Path(entry.name).stem
