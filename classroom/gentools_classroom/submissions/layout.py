"""Decides which folders and archives hold one student's work, and which hold several students'.

A folder with the work of several students is called a *section* here. It may be a section of the
class, a week, the late work, or just a wrapper around the whole class.

The main evidence is a *conflict*: two entries that hold the same lab, under names that seem to be
those of different people. Where the evidence is not clear, marking stops and asks.
"""

import re
from collections.abc import Iterable, Iterator

from gentools_classroom.submissions.platforms import CANVAS, COPY_MARK, uploads_among
from gentools_classroom.submissions.reading import Entry, LabContents, helpers_among

FolderPath = tuple[str, ...]

GRADESCOPE_LISTING = "submission_metadata.yml"
PLATFORM_LISTINGS = {"index.html", GRADESCOPE_LISTING, "readme.md"}  # These are no student's.
FILE_ENDINGS = re.compile(r"(?i)(\.(ipynb|py|zip|json|txt|tar|tgz|gz|bz2|xz))+$")

# Words with which people tell their own files apart. They are not part of anyone's name.
VERSION_WORDS = re.compile(
    r"(?<![^\W_])(v|ver|version|attempt|try|draft|final|old|new|fixed|backup|copy|checkpoint"
    r"|untitled|lab|week|notebooks?|solutions?|solved|answers?)[ _-]?\d{0,2}(?![^\W_])"
)
SECTION_WORDS = re.compile(
    r"(?i)(?<![a-z])(sec|section|group|class|cohort|tutorial|export|(re)?submissions|late"
    r"|(mon|tues|wednes|thurs|fri)day)(?![a-z])"
)


class Layout:
    """Finds the sections in a tree of submissions."""

    def __init__(self, labs: LabContents, depth: int | None) -> None:
        """If `depth` is given, nothing is inferred: the students lie that many levels down."""
        self.labs = labs
        self.depth = depth
        self._labs_in: dict[Entry, frozenset[str]] = {}

    def sections(
        self, folder: Entry, path: FolderPath = (), is_wrapper: bool = True
    ) -> Iterator[tuple[FolderPath, list[Entry]]]:
        """Yield `folder` and each section inside it, each with its entries that are not sections.

        `is_wrapper` says that no other work lies beside `folder`, or beside any folder above it.
        """
        entries = [each for each in folder.children if each.name.lower() not in PLATFORM_LISTINGS]
        folders = [each for each in entries if each.is_folder]
        holds_wrapper = is_wrapper and len(folders) == 1 and len(self._work_among(entries)) == 1

        if self.depth is None:
            sections = self._sections_among(entries, path, holds_wrapper)
        elif len(path) + 1 < self.depth:
            sections = folders
        else:
            sections = []

        yield path, [each for each in entries if each not in sections]
        for section in sections:
            yield from self.sections(section, (*path, section.name), holds_wrapper)

    def labs_in(self, entry: Entry) -> frozenset[str]:
        """Return the labs that a file holds, or that a folder holds at any depth."""
        if entry not in self._labs_in:
            if entry.notebook is not None:
                labs = entry.notebook.labs_among(self.labs)
            else:
                work = self._work_among(entry.children)
                labs = [lab for child in work for lab in self.labs_in(child)]
            self._labs_in[entry] = frozenset(labs)
        return self._labs_in[entry]

    def person_in(self, name: str) -> str:
        """Return the part of a file's name that could be a person's name. It may be empty."""
        name = COPY_MARK.sub("", FILE_ENDINGS.sub("", name)).casefold()
        for lab in sorted(self.labs, key=len, reverse=True):
            name = re.sub(rf"(?<![^\W_]){re.escape(lab.casefold())}(-\d\d?$)?(?![^\W_])", "", name)
        name = VERSION_WORDS.sub("", name)
        return re.sub(r"[\W_]+", " ", name).strip()

    def has_conflict(self, named_entries: Iterable[tuple[str, Entry]]) -> bool:
        """Return whether two entries hold the same lab, and their names suggest two people."""
        person_with: dict[str, str] = {}
        for name, entry in named_entries:
            person = self.person_in(name)
            if not person:
                continue
            for lab in self.labs_in(entry):
                if person_with.setdefault(lab, person) != person:
                    return True
        return False

    def _work_among(self, entries: list[Entry]) -> list[Entry]:
        """Return the entries that hold some lab, and are not modules which another imports."""
        helpers = helpers_among(entries)
        return [each for each in entries if each not in helpers and self.labs_in(each)]

    def _sections_among(
        self, entries: list[Entry], path: FolderPath, is_wrapper: bool
    ) -> list[Entry]:
        """Return the sections among the entries of one folder.

        The folders that lie side by side tend to be of one kind. So a folder that is unclear by
        itself is judged by the others.
        """
        work = self._work_among(entries)
        uploads = uploads_among([each.name for each in entries])
        folders = [each for each in work if each.is_folder and each.name not in uploads]

        conflicting = {each for each in folders if self._holds_conflict(each)}
        nested = {each for each in folders if self._holds_only_personal_folders(each)}
        certain = {each for each in folders if self._is_certainly_section(each, is_wrapper)}
        certain.update(each for each in conflicting if not self.person_in(each.name))  # `week1`

        possible = {each for each in folders if self._is_named_like_section(each)}
        possible.update(certain, conflicting, nested)
        if certain and len(possible) > len(work) / 2:
            return [each for each in folders if each in possible]
        if conflicting and len(nested) == len(work) and len(conflicting) >= len(work) / 2:
            return folders

        # If most students have a folder without a conflict, then a conflict among the files of
        # one folder only means that this student kept two versions.
        most_are_students = len(folders) > len(work) / 2 and len(conflicting) < len(folders) / 2
        for folder in folders:
            is_unclear = folder in conflicting and folder not in certain
            if is_unclear and (folder in nested or not most_are_students):
                raise self._unclear_folder_error(folder, path)
        return [each for each in folders if each in certain]

    def _unclear_folder_error(self, folder: Entry, path: FolderPath) -> ValueError:
        examples = ", ".join(each.name for each in self._work_among(folder.children)[:3])
        return ValueError(
            f"{'/'.join((*path, folder.name))} holds one lab more than once ({examples}).\n"
            f"If that is one student's work, pass --depth {len(path) + 1}. "
            "If it is several students', put the word section in its name."
        )

    def _is_certainly_section(self, folder: Entry, is_wrapper: bool) -> bool:
        """`is_wrapper` says that the folder is the only work there is, so it may wrap the class."""
        work = self._work_among(folder.children)
        if any(each.name == GRADESCOPE_LISTING for each in folder.children):
            return True

        uploads = uploads_among([each.name for each in work]).values()
        if any(upload.platform != CANVAS for upload in uploads):
            return True
        # One name may fit Canvas's pattern by accident. That is trusted only in a wrapper.
        canvas_students = {upload.student for upload in uploads}
        if len(canvas_students) >= (1 if is_wrapper else 2):
            return True

        holds_wrapper = is_wrapper and len(work) == 1
        if any(self._is_certainly_section(each, holds_wrapper) for each in work if each.is_folder):
            return True

        if is_wrapper:
            has_several = len(folder.children) - len(helpers_among(folder.children)) > 1
            return has_several and any(self.person_in(each.name) for each in work)
        has_section_word = SECTION_WORDS.search(folder.name) is not None
        return has_section_word and self.has_conflict((each.name, each) for each in work)

    def _holds_conflict(self, folder: Entry) -> bool:
        work = [each for each in self._work_among(folder.children) if not self._is_untouched(each)]
        if len(work) == 1 and work[0].is_folder:
            return self._holds_conflict(work[0])
        return self.has_conflict((each.name, each) for each in work)

    def _is_untouched(self, entry: Entry) -> bool:
        """Return whether this is a fresh copy of a handout, which may lie beside the real work."""
        if entry.notebook is None:
            return False
        names = [name for lab in self.labs_in(entry) for name in self.labs[lab]]
        return not any(entry.notebook.has_answered(name) for name in names)

    def _is_named_like_section(self, folder: Entry) -> bool:
        if not self.person_in(folder.name) or SECTION_WORDS.search(folder.name):
            return True
        return bool(uploads_among([each.name for each in self._work_among(folder.children)]))

    def _holds_only_personal_folders(self, folder: Entry) -> bool:
        work = self._work_among(folder.children)
        return all(each.is_folder and self.person_in(each.name) for each in work)
