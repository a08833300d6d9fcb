"""Who handed in which files. No two students share a row, and none has two."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gentools_classroom.grading.layout import ENDING, Layout, helpers_among
from gentools_classroom.grading.platforms import COPY, Upload, uploads_among
from gentools_classroom.grading.reading import Entry, Notebook, read_tree


class File(NamedTuple):
    path: PurePosixPath  # by the names that the student gave
    entry: Entry
    order: int = 0  # higher for a later upload

    @property
    def label(self) -> str:
        """As the instructor sees it, from the student's own folder."""
        return "/".join((*self.path.parts[1:-1], self.entry.name))


@dataclass
class Work:
    name: str
    files: list[File] = field(default_factory=list)
    upload: Upload | None = None
    late: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def notebooks(self) -> list[tuple[File, Notebook]]:
        return [(file, file.entry.notebook) for file in self.files if file.entry.notebook]

    @property
    def passed(self) -> set[str]:
        return {name for _, notebook in self.notebooks for name in notebook.passed}

    def add(self, entry: Entry, name: str, order: int = 0) -> None:
        self.files += [File(PurePosixPath(name, *path), x, order) for path, x in entry.files()]


class _Found(NamedTuple):
    folder: tuple[str, ...]
    work: Work
    labs: frozenset[str]


def read_class(source: Path, layout: Layout, ignoring: Collection[Path] = ()) -> list[Work]:
    if not source.exists():
        raise ValueError(f"there is no folder, zip or notebook called {source}")
    root = read_tree(source, ignoring)
    if root.children is None:
        if source.suffix.lower() == ".zip":
            raise ValueError(f"{source} is not a whole zip file; download it again")
        beside = [read_tree(each) for each in sorted(source.parent.glob("*.py")) if each != source]
        root = Entry("", [root, *helpers_among([root, *beside])])
    found = [
        _Found(folder, work, frozenset().union(*(layout.labs_in(x.entry) for x in work.files)))
        for folder, entries in layout.classes(root)
        for work in _students(entries, layout)
    ]
    return _across_folders(found)


def _students(entries: list[Entry], layout: Layout) -> list[Work]:
    """Of one folder."""
    helpers = helpers_among(entries)
    entries = [each for each in entries if each not in helpers]
    uploads = uploads_among([each.name for each in entries])
    names = _plain_names([each for each in entries if each.name not in uploads], layout)
    works: dict[str, Work] = {}
    sent: dict[str, list[tuple[str, Entry]]] = defaultdict(list)
    for entry in entries:
        if upload := uploads.get(entry.name):
            work = works.setdefault(upload.student, Work(upload.student, upload=upload))
            work.add(entry, upload.file, upload.order)
            work.late |= upload.late
            sent[work.name] += [(upload.file, entry)] * (upload.platform == "Canvas")
        else:
            works.setdefault(names[entry.name], Work(names[entry.name])).add(entry, entry.name)

    contested = [student for student, files in sent.items() if layout.has_rivals(files)]
    if contested and len(sent) <= 2 * len(contested):
        files = ", ".join(entry.name for _, entry in sent[contested[0]][:3])
        raise ValueError(
            f"{files} are named like one student's uploads to Canvas, but may be several "
            "students'.\nRename them, or put each student's files in a folder."
        )
    for work in works.values():
        work.files += [File(PurePosixPath(each.name), each, -1) for each in helpers]
    return list(works.values())


def _plain_names(entries: list[Entry], layout: Layout) -> dict[str, str]:
    """The student behind each name that no platform gave: itself, less what marks a variant."""
    stems = {each.name: _stem(each) for each in entries}
    originals, labs = set(stems.values()), re.compile("|".join(map(re.escape, layout.labs)))
    for name, stem in stems.items():
        if (original := COPY.sub("", stem)) == stem or original not in originals:
            continue
        if not layout.signature(original):  # a lab's own name, numbered as each was downloaded
            continue
        if "copy" in stem.removeprefix(original).lower():
            stems[name] = original
        elif layout.depth is None:
            raise ValueError(
                f"{name} may be a second file of {original}, or another student's.\n"
                "Put one student's files in one folder, or pass --depth 1 to keep them apart."
            )
    # `ada_00_quickstart` and `ada_03_ema` are both Ada's.
    people = {stem: labs.sub("", stem).strip(" _-") for stem in set(stems.values())}
    counts = Counter(people.values())
    return {
        name: people[stem] if people[stem] and counts[people[stem]] > 1 else stem
        for name, stem in stems.items()
    }


def _stem(entry: Entry) -> str:
    """`j.smith` may be a folder, or a notebook that has lost its ending."""
    is_other = entry.children is None and entry.notebook is None
    return (Path(entry.name).stem if is_other else ENDING.sub("", entry.name)) or entry.name


def _across_folders(found: list[_Found]) -> list[Work]:
    """A name that comes up in several folders may be one student's, or several students'."""
    by_name = defaultdict(list)
    for each in found:
        moodle = each.work.upload and each.work.upload.platform == "Moodle" and each.work.upload
        by_name[moodle.name if moodle else each.work.name].append(each)
    return [work for namesakes in by_name.values() for work in _joined_or_parted(namesakes)]


def _joined_or_parted(namesakes: list[_Found]) -> Iterator[Work]:
    first, works = namesakes[0].work, [each.work for each in namesakes]
    folders = dict.fromkeys("/".join(each.folder) or "." for each in namesakes)
    same_name = len({work.name for work in works}) == 1
    labs = [lab for each in namesakes for lab in each.labs]
    shared_lab = len(set(labs)) < len(labs)
    if len(folders) == 1 or (shared_lab and not same_name):
        yield from works
    elif not same_name:
        raise ValueError(
            f"{first.name} and {works[1].name} may be one student, since Moodle numbers each "
            "assignment afresh.\nMark one download at a time."
        )
    elif shared_lab and not first.upload:
        for folder, work, _ in namesakes:
            work.name = "/".join((*folder, work.name))
            work.notes.append(f"This name is in {', '.join(folders)}, and was taken for several.")
            yield work
    else:
        files, late = [x for work in works for x in work.files], any(x.late for x in works)
        note = f"Files of this name in {', '.join(folders)} were taken for one student's."
        yield Work(first.name, files, first.upload, late, [note])
