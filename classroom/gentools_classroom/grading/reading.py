"""A folder or zip as a tree of files, known by what they hold and not by what they are called."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from gentools_classroom.grading.program import Program
from gentools_classroom.questions import Cell, replies_in, text_of

Labs = Mapping[str, Collection[str]]  # the exercises and questions of each
LARGEST_FILE, LARGEST_CODE = 200 * 2**20, 2**20  # bytes of a file; characters of one cell
DEEPEST, DEEPEST_ZIP = 12, 3
UNOPENABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
LITTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "site-packages", "node_modules"}


@dataclass
class Notebook:
    """Or a script that was exported from one."""

    program: Program
    replies: dict[str, str] = field(default_factory=dict)
    passed: set[str] = field(default_factory=set)  # what its stored outputs say `check` accepted

    def __contains__(self, name: str) -> bool:
        return name in self.program or name in self.replies

    def has_written(self, name: str) -> bool:
        return bool(self.program.versions(name) or self.replies.get(name))

    def labs_among(self, labs: Labs) -> list[str]:
        """Those that it holds any of. `precision = ...` counts only if nothing surer is there."""
        sure = [lab for lab, names in labs.items() if any(name in self for name in names)]
        return sure or [lab for lab, names in labs.items() if any(map(self.has_written, names))]


@dataclass(eq=False)
class Entry:
    name: str
    children: list["Entry"] | None = None  # of a folder or a zip
    notebook: Notebook | None = None
    module: bytes | None = None  # a .py file, which a notebook may import
    damage: str = ""  # why some or all of it could not be read

    def files(self) -> Iterator[tuple[tuple[str, ...], "Entry"]]:
        """Each file at any depth, with its path from here."""
        if self.children is None:
            yield (), self
        for child in self.children or []:
            yield from (((child.name, *path), file) for path, file in child.files())


def read_tree(path: Path, ignoring: Collection[Path] = (), depth: int = 0) -> Entry:
    """A zip is read where it lies, and never unpacked."""
    if not path.is_dir():
        return _file(path.name, lambda: path.open("rb"), zips=0)
    try:
        inside = sorted(path.iterdir()) if depth < DEEPEST else []
    except OSError as error:
        return Entry(path.name, damage=f"could not be opened: {error.strerror}")
    wanted = (x for x in inside if _is_wanted(x.name) and x.resolve() not in ignoring)
    return Entry(path.name, [read_tree(each, ignoring, depth + 1) for each in wanted])


def _is_wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in LITTER


def _file(name: str, opened: Callable[[], IO[bytes]], zips: int) -> Entry:
    try:
        with opened() as stream:
            is_zip = (start := stream.read(4)) in (b"PK\x03\x04", b"PK\x05\x06")
            if is_zip and not zips:  # on the disk, where its size costs nothing
                return _archive(name, stream, zips + 1)
            content = start + stream.read(LARGEST_FILE)
        if len(content) > LARGEST_FILE:
            return Entry(name, damage="is over the limit of 200 MB, and was not read")
        if is_zip and zips < DEEPEST_ZIP:
            return _archive(name, io.BytesIO(content), zips + 1)
    except UNOPENABLE as error:
        return Entry(name, damage=f"could not be opened: {getattr(error, 'strerror', 0) or error}")
    return _document(name, content)


def _archive(name: str, stream: IO[bytes], zips: int) -> Entry:
    folders: dict[tuple[str, ...], list[Entry]] = {(): []}

    def folder(path: tuple[str, ...]) -> list[Entry]:
        if path not in folders:
            folders[path] = []
            folder(path[:-1]).append(Entry(path[-1], folders[path]))
        return folders[path]

    with zipfile.ZipFile(stream) as archive:
        for member in sorted(archive.infolist(), key=lambda each: each.filename):
            path = tuple(part for part in re.split(r"[/\\]", member.filename) if part.strip("."))
            if not (0 < len(path) <= DEEPEST and all(map(_is_wanted, path))):
                continue
            if member.filename.endswith(("/", "\\")):
                folder(path)
            else:
                folder(path[:-1]).append(_file(path[-1], partial(archive.open, member), zips))
    return Entry(name, folders[()])


def _document(name: str, content: bytes) -> Entry:
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return Entry(name, notebook=_notebook(json.loads(content)["cells"]))
    text = content.decode("utf-8-sig", errors="replace")
    if text.lstrip()[:1] == "{" and '"cell_type"' in text:  # cut short, or badly merged
        damage = "is damaged. The cells that could be read were marked"
        return Entry(name, notebook=_notebook(list(_whole_cells(text))), damage=damage)
    if len(text) > LARGEST_CODE:
        return Entry(name)
    is_script = re.search(r"^(def|class) \w+[(:]", text, re.MULTILINE)  # Colab's "Download .py"
    sets_them = re.search(r"^EXERCISES\b", text, re.MULTILINE)  # and so holds the solutions
    notebook = Notebook(Program([text])) if is_script and not sets_them else None
    return Entry(name, notebook=notebook, module=content if name.endswith(".py") else None)


def _notebook(cells: list[Cell]) -> Notebook:
    cells = [cell for cell in cells if len(text_of(cell)) <= LARGEST_CODE]
    code = [cell for cell in cells if cell.get("cell_type", "code") == "code"]
    sources, counts = [text_of(x) for x in code], [x.get("execution_count") for x in code]
    return Notebook(
        Program(sources, [count if isinstance(count, int) else 0 for count in counts]),
        replies_in(cells),
        {name for cell in code for name in _passed(cell.get("outputs"))},
    )


def _passed(outputs: Any) -> list[str]:
    with suppress(TypeError, AttributeError):
        return re.findall(r"(?m)^✓ (\w+):", "".join("".join(x.get("text", "")) for x in outputs))
    return []


def _whole_cells(text: str) -> Iterator[Cell]:
    for found in re.finditer(r'"source":\s*', text):
        with suppress(ValueError, TypeError, RecursionError):
            yield {"source": "".join(json.JSONDecoder().raw_decode(text, found.end())[0])}
