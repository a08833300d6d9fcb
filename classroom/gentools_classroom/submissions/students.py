"""Groups the files of a class by student, so that each student has exactly one submission."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gentools_classroom.submissions.layout import FILE_ENDINGS, FolderPath, Layout
from gentools_classroom.submissions.platforms import (
    CANVAS,
    COPY_MARK,
    MOODLE,
    Upload,
    uploads_among,
)
from gentools_classroom.submissions.reading import Entry, Notebook, helpers_among, read_tree

# A loose file of these kinds is a list of the class or a table of marks, and not a student's work.
TABLE_ENDINGS = (".csv", ".tsv", ".xls", ".xlsx", ".ods", ".numbers", ".yaml", ".yml")


class File(NamedTuple):
    """One file of a submission."""

    path: PurePosixPath  # It uses the names that the student gave, and not the platform's.
    entry: Entry
    order: int = 0  # This is higher for a later upload.

    @property
    def label(self) -> str:
        """The path as the instructor sees it, starting inside the student's folder."""
        return "/".join((*self.path.parts[1:-1], self.entry.name))


@dataclass
class Submission:
    """Everything that one student handed in."""

    student: str
    files: list[File] = field(default_factory=list)
    upload: Upload | None = None  # What the platform says about the student, if there is one.
    late: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def notebooks(self) -> list[tuple[File, Notebook]]:
        """Each file that is a notebook or a script, with its content."""
        return [(file, file.entry.notebook) for file in self.files if file.entry.notebook]

    @property
    def damage(self) -> list[str]:
        """A sentence about each file that could not be read."""
        entries = [file.entry for file in self.files]
        return [f"{entry.name} {entry.damage}." for entry in entries if entry.damage]

    def add(self, entry: Entry, name: str, order: int = 0) -> None:
        """Add a file, or all the files in a folder. `name` is what the student called it."""
        for path, file in entry.files():
            self.files.append(File(PurePosixPath(name, *path), file, order))


class Submissions(NamedTuple):
    """What a folder or an archive of submissions holds."""

    by_student: list[Submission]
    other_files: list[str]  # The paths of files that belong to no student, such as a class list.


class _Located(NamedTuple):
    """A submission, with the section in which it was found and the labs that it holds."""

    section: FolderPath
    submission: Submission
    labs: frozenset[str]


def read_submissions(source: Path, layout: Layout, ignored: Collection[Path] = ()) -> Submissions:
    """Read a folder, an archive or a single notebook. The `ignored` paths are left out."""
    if not source.exists():
        raise ValueError(f"there is no folder, zip or notebook called {source}")
    root = read_tree(source, ignored)
    if root.damage:
        raise ValueError(f"{source} {root.damage}")
    if not root.is_folder:
        beside = [read_tree(path) for path in sorted(source.parent.glob("*.py")) if path != source]
        root = Entry("", [root, *helpers_among([root, *beside])], is_folder=True)

    sections = list(layout.sections(root))
    located = []
    other_files = []
    for section, entries in sections:
        is_above_others = any(other[:-1] == section for other, _ in sections if other)
        others = _files_of_no_student(entries, layout, is_above_others)
        other_files += ["/".join((*section, entry.name)) for entry in others]
        for submission in _group_by_student([x for x in entries if x not in others], layout):
            labs = [lab for file in submission.files for lab in layout.labs_in(file.entry)]
            located.append(_Located(section, submission, frozenset(labs)))
    return Submissions(_merge_across_sections(located), other_files)


def _files_of_no_student(
    entries: list[Entry], layout: Layout, is_above_others: bool
) -> list[Entry]:
    """Return the loose files of one section that are not a student's, such as `roster.csv`.

    `bo.pdf` beside `ada.ipynb` is a student who sent the wrong file. But if a platform named all
    the work, or all of it lies in folders, then a loose file with no code in it is no student's.
    """
    uploads = uploads_among([entry.name for entry in entries])
    plain = [entry for entry in entries if entry.name not in uploads]
    helpers = helpers_among(entries)
    loose = [entry for entry in plain if not entry.is_folder and entry not in helpers]
    without_code = [entry for entry in loose if entry.notebook is None and not entry.damage]

    work = [entry for entry in plain if entry not in helpers and layout.labs_in(entry)]
    students_send_files = any(not each.is_folder or FILE_ENDINGS.search(each.name) for each in work)
    has_other_students = bool(work or uploads or is_above_others)
    if has_other_students and not students_send_files:
        return without_code
    return [entry for entry in without_code if entry.name.lower().endswith(TABLE_ENDINGS)]


def _group_by_student(entries: list[Entry], layout: Layout) -> list[Submission]:
    """Return the submissions in one section."""
    helpers = helpers_among(entries)
    entries = [entry for entry in entries if entry not in helpers]
    uploads = uploads_among([entry.name for entry in entries])
    _require_real_canvas_names(entries, uploads, layout)
    students = _students_by_name([entry for entry in entries if entry.name not in uploads], layout)

    submissions: dict[str, Submission] = {}
    for entry in entries:
        upload = uploads.get(entry.name)
        student = upload.student if upload else students[entry.name]
        submission = submissions.setdefault(student, Submission(student, upload=upload))
        if upload is None:
            submission.add(entry, entry.name)
        else:
            submission.add(entry, upload.file, upload.order)
            submission.late = submission.late or upload.late

    # A module that lies among the notebooks is available to all of them.
    for submission in submissions.values():
        for helper in helpers:
            submission.add(helper, helper.name, order=-1)
    return list(submissions.values())


def _require_real_canvas_names(
    entries: list[Entry], uploads: dict[str, Upload], layout: Layout
) -> None:
    """Stop if names like `lab_7_1_ada` and `lab_7_2_bo` would be merged into one student."""
    canvas_files: dict[str, list[tuple[str, Entry]]] = {x.student: [] for x in uploads.values()}
    for entry in entries:
        upload = uploads.get(entry.name)
        if upload is not None and upload.platform == CANVAS:
            canvas_files[upload.student].append((upload.file, entry))

    conflicts = [files for files in canvas_files.values() if layout.has_conflict(files)]
    if conflicts and len(conflicts) >= len(canvas_files) / 2:
        examples = ", ".join(entry.name for _, entry in conflicts[0][:3])
        raise ValueError(
            f"{examples} are named like one student's uploads to Canvas, but may be several "
            "students'.\nRename them, or put each student's files in a folder."
        )


def _students_by_name(entries: list[Entry], layout: Layout) -> dict[str, str]:
    """Return the student for each entry whose name was not given by a platform."""
    stems = {entry.name: _stem(entry) for entry in entries}
    all_stems = set(stems.values())

    # `ada-Copy1` is Ada's too, if `ada` is there. But a browser also makes `ada (1)` when it
    # downloads a second student's `ada`.
    for name, stem in stems.items():
        original = COPY_MARK.sub("", stem)
        if original == stem or original not in all_stems:
            continue
        if not layout.person_in(original):  # Every student's file had the name of the lab.
            continue
        if "copy" in stem.removeprefix(original).lower():
            stems[name] = original
        elif layout.depth is None:
            raise ValueError(
                f"{name} may be a second file of {original}, or another student's.\n"
                "Put one student's files in one folder, or pass --depth 1 to keep them apart."
            )

    # `ada_00_quickstart` and `ada_03_ema` are both Ada's.
    lab_names = re.compile("|".join(map(re.escape, layout.labs)))
    people = {stem: lab_names.sub("", stem).strip(" _-") for stem in stems.values()}
    files_of = Counter(people.values())
    students = {}
    for name, stem in stems.items():
        person = people[stem]
        students[name] = person if person and files_of[person] > 1 else stem
    return students


def _stem(entry: Entry) -> str:
    """Return the name without its ending. In a folder or notebook `j.smith`, the dot stays."""
    stem = FILE_ENDINGS.sub("", entry.name)
    if stem == entry.name and not entry.is_folder and entry.notebook is None:
        stem = Path(entry.name).stem
    return stem or entry.name


def _merge_across_sections(located: list[_Located]) -> list[Submission]:
    """A name that occurs in several sections may belong to one student, or to several."""
    by_name = defaultdict(list)
    for each in located:
        upload = each.submission.upload
        if upload is not None and upload.platform == MOODLE:
            # Moodle gives a student another number for each assignment.
            by_name[upload.name].append(each)
        else:
            by_name[each.submission.student].append(each)

    submissions = []
    for same_name in by_name.values():
        submissions += _merge_or_separate(same_name)
    return submissions


def _merge_or_separate(same_name: list[_Located]) -> list[Submission]:
    """Submissions of different labs are one student's. Two of one lab are two students'."""
    submissions = [each.submission for each in same_name]
    sections = dict.fromkeys("/".join(each.section) or "." for each in same_name)
    if len(sections) == 1:
        return submissions

    first = submissions[0]
    labs = [lab for each in same_name for lab in each.labs]
    have_a_lab_in_common = len(set(labs)) < len(labs)
    have_different_numbers = any(each.student != first.student for each in submissions)
    if have_different_numbers:
        if have_a_lab_in_common:
            return submissions
        raise ValueError(
            f"{first.student} and {submissions[1].student} may be one student, since Moodle gives "
            "new numbers for each assignment.\nMark one download at a time."
        )

    places = ", ".join(sections)
    if have_a_lab_in_common and first.upload is None:
        for section, submission, _ in same_name:
            submission.student = "/".join((*section, submission.student))
            submission.notes.append(f"This name is in {places}. Each counts as another student.")
        return submissions

    merged = Submission(
        first.student,
        files=[file for each in submissions for file in each.files],
        upload=first.upload,
        late=any(each.late for each in submissions),
        notes=[f"The files with this name in {places} count as one student's."],
    )
    return [merged]
