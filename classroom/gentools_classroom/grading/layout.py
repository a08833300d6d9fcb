"""Which folders and zips hold one student's work, and which hold several students'."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from gentools_classroom.grading.platforms import COPY, uploads_among
from gentools_classroom.grading.reading import Entry, Labs

LISTINGS = {"index.html", "submission_metadata.yml", "readme.md"}  # a platform's, and no student's
ENDING = re.compile(r"(?i)(\.(ipynb|py|zip|json|txt))+$")
# Words by which people tell their own files apart, and which so name nobody.
VERSIONS = re.compile(
    r"(?<![^\W_])(v|ver|version|attempt|try|draft|final|old|new|fixed|backup|copy|checkpoint"
    r"|untitled|lab|week|notebooks?|solutions?|solved|answers?)[ _-]?\d{0,2}(?![^\W_])"
)
SECTIONS = re.compile(
    r"(?i)(?<![a-z])(sec|section|group|class|cohort|tutorial|export|(re)?submissions|late"
    r"|(mon|tues|wednes|thurs|fri)day)(?![a-z])"
)
Path = tuple[str, ...]


class Layout:
    """Two files that hold the same lab, under names that have nothing in common, are rivals."""

    def __init__(self, labs: Labs, depth: int | None) -> None:
        """With a `depth`, students lie that many levels down."""
        self.labs, self.depth = labs, depth
        self.labs_in = cache(self._labs_in)

    def classes(
        self, folder: Entry, path: Path = (), alone: bool = True
    ) -> Iterator[tuple[Path, list[Entry]]]:
        """Each folder of students, with those of its entries that are students' own."""
        entries = [x for x in folder.children or [] if x.name.lower() not in LISTINGS]
        alone &= len(self._work(entries)) == sum(x.children is not None for x in entries) == 1
        if self.depth is None:
            groups = self._groups(entries, path, alone)
        else:
            groups = [x for x in entries if x.children is not None and len(path) + 1 < self.depth]
        yield path, [each for each in entries if each not in groups]
        for group in groups:
            yield from self.classes(group, (*path, group.name), alone)

    def signature(self, name: str) -> str:
        """What is left of a file's name that could be a person's."""
        name = COPY.sub("", ENDING.sub("", name)).casefold()
        for lab in sorted(self.labs, key=len, reverse=True):
            name = re.sub(rf"(?<![^\W_]){re.escape(lab.casefold())}(-\d\d?$)?(?![^\W_])", "", name)
        return re.sub(r"[\W_]+", " ", VERSIONS.sub("", name)).strip()

    def has_rivals(self, named: Iterable[tuple[str, Entry]]) -> bool:
        holders: dict[str, str] = {}
        for name, entry in named:
            if who := self.signature(name):
                for lab in self.labs_in(entry):
                    if holders.setdefault(lab, who) != who:
                        return True
        return False

    def _labs_in(self, entry: Entry) -> frozenset[str]:

        if (notebook := entry.notebook) is None:
            return frozenset().union(*map(self.labs_in, self._work(entry.children or [])))
        return frozenset(notebook.labs_among(self.labs))

    def _work(self, entries: list[Entry]) -> list[Entry]:
        helpers = helpers_among(entries)
        return [each for each in entries if each not in helpers and self.labs_in(each)]

    def _groups(self, entries: list[Entry], path: Path, alone: bool) -> list[Entry]:
        work, uploads = self._work(entries), uploads_among([each.name for each in entries])
        folders = [x for x in work if x.children is not None and x.name not in uploads]
        contested = set(filter(self._is_contested, folders))
        groups = {each for each in folders if self._is_group(each, alone)}
        groups |= {each for each in contested if not self.signature(each.name)}  # such as `week1`
        deep = set(filter(self._is_built_like_a_group, folders))
        alike = groups | contested | deep
        alike |= set(filter(self._is_named_like_a_group, folders))
        if groups and len(work) < 2 * len(alike):
            return [x for x in folders if x in alike]
        if contested and len(deep) == len(work) <= 2 * len(contested):
            return folders
        # Where most students have a folder of files, one more file in it is only untidy.
        untidy = len(work) < 2 * len(folders) and 2 * len(contested) < len(folders)
        for folder in folders:
            if folder in contested - groups and (folder in deep or not untidy):
                inside = ", ".join(each.name for each in self._work(folder.children or [])[:3])
                raise ValueError(
                    f"{'/'.join((*path, folder.name))} holds one lab more than once ({inside}).\n"
                    f"If that is one student's work, pass --depth {len(path) + 1}. "
                    "If it is several students', put the word section in its name."
                )
        return [each for each in folders if each in groups]

    def _is_group(self, folder: Entry, alone: bool) -> bool:
        """Beyond doubt. A folder that lies `alone` is most likely the class's wrapper."""
        entries = folder.children or []
        work, names = self._work(entries), [each.name for each in entries]
        uploads = uploads_among([each.name for each in work]).values()
        if "submission_metadata.yml" in names or any(x.platform != "Canvas" for x in uploads):
            return True
        if len({each.student for each in uploads}) > (not alone):  # one may just look like it
            return True
        if any(self._is_group(x, alone and len(work) == 1) for x in work if x.children is not None):
            return True
        if alone:
            several = len(entries) - len(helpers_among(entries)) > 1
            return several and any(self.signature(each.name) for each in work)
        return bool(SECTIONS.search(folder.name)) and self.has_rivals((x.name, x) for x in work)

    def _is_contested(self, folder: Entry) -> bool:
        work = [x for x in self._work(folder.children or []) if self._is_started(x)]
        if len(work) == 1 and work[0].children is not None:
            return self._is_contested(work[0])
        return self.has_rivals((each.name, each) for each in work)

    def _is_started(self, entry: Entry) -> bool:
        """A fresh copy of the handout may lie beside a student's work."""
        names = (name for lab in self.labs_in(entry) for name in self.labs[lab])
        return entry.notebook is None or any(map(entry.notebook.has_written, names))

    def _is_named_like_a_group(self, folder: Entry) -> bool:
        inside = [each.name for each in self._work(folder.children or [])]
        nobodys = not self.signature(folder.name)
        return bool(nobodys or SECTIONS.search(folder.name) or uploads_among(inside))

    def _is_built_like_a_group(self, folder: Entry) -> bool:
        work = self._work(folder.children or [])
        return all(each.children is not None and self.signature(each.name) for each in work)


def helpers_among(entries: list[Entry]) -> list[Entry]:
    """The .py files that something beside them imports."""
    if not (modules := [each for each in entries if each.module is not None]):
        return []
    programs = (each.notebook.program for each in entries if each.notebook)
    names = {name for each in programs for s in each.statements for name in s.reads | s.defers}
    return [each for each in modules if each.name in names]
