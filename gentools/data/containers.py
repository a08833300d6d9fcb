"""The one walker of folders and archives. It shows both as trees of `Folder` and `File`.

`entry_at(path)` gives the root, and `opened(entry)` lists one level of a folder or an archive:

    def show(entry):
        print(entry.place)
        if isinstance(entry, Folder) or is_archive(entry):
            with opened(entry) as children:
                for child in children:
                    show(child)

The caller decides how deep to go, and what to do about an entry that cannot be opened. An archive
is known by its suffix. It never chooses a path on the disk, and its links lead only to its own
files. Hidden files, and the clutter that operating systems leave, are never listed.
"""

import io
import lzma
import os
import posixpath
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from tqdm import tqdm

from gentools._places import cache_folder
from gentools._tables import decode

# The limits on an archive, in bytes after unpacking.
LARGEST_FILE = 4 * 2**30
LARGEST_ARCHIVE = 2**40
DEEPEST_MEMBER = 100  # Folders inside one another.

TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
ARCHIVE_SUFFIXES = (".zip", *TAR_SUFFIXES)
CLUTTER = {
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "__pycache__",
    "desktop.ini",
    "system volume information",
    "thumbs.db",
}
# What the standard library raises when an archive is damaged or uses an unknown compression.
ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,
)


class File(NamedTuple):
    """A file on the disk or in an archive."""

    parts: tuple[str, ...]  # Its path from the root. The last part is its own name.
    place: str  # Where it is, in words for a message.
    open: Callable[[], IO[bytes]]
    path: str | None = None  # Its path on the disk, or None if it is in an archive.
    member: str = ""  # Its path as an archive stores it.
    member_size: int = 0

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def suffix(self) -> str:
        """The last suffix of the name in lower case, such as ".png", or "" if there is none."""
        _, dot, ending = self.name.rpartition(".")
        return dot + ending.lower() if dot else ""

    @property
    def stem(self) -> str:
        """The name without its last suffix."""
        return self.name.rpartition(".")[0] or self.name

    @property
    def size(self) -> int:
        """The number of bytes, after unpacking. Finding it does not read the file."""
        return self.member_size if self.path is None else Path(self.path).stat().st_size

    def read(self) -> bytes:
        """Return the whole content. This raises `ValueError` if the archive is damaged."""
        try:
            with self.open() as stream:
                return stream.read()
        except ARCHIVE_ERRORS as error:
            raise ValueError(f"{self.place} is damaged ({error})") from error

    def text(self) -> str:
        """Return the whole content, which must be UTF-8 text."""
        return decode(self.read(), self.place)


class Folder(NamedTuple):
    """A folder on the disk or in an archive. `opened` lists what is in it."""

    parts: tuple[str, ...]  # Its path from the root. The root itself has no parts.
    place: str  # Where it is, in words for a message.
    children: Callable[[], list["Folder | File"]]
    path: str | None = None  # Its path on the disk, or None if it is in an archive.

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else Path(self.place).name


Entry = Folder | File
_Members = list[tuple[tuple[str, ...], File | None]]  # Paths in an archive. None is a folder.


def entry_at(path: Path) -> Entry:
    """Return the folder or the file at `path`, as the root of a walk."""
    if path.is_dir():
        return _folder_on_disk(str(path), (), ())
    return file_at(path)


def file_at(path: str | Path, parts: tuple[str, ...] = ()) -> File:
    """Return the file at `path` on the disk. Without `parts`, its only part is its name."""
    return File(parts or (Path(path).name,), str(path), partial(_open_file, path), str(path))


def is_archive(entry: Entry) -> bool:
    """Return whether the entry is a file that is named like a zip or a tar archive."""
    return isinstance(entry, File) and entry.name.lower().endswith(ARCHIVE_SUFFIXES)


def is_hidden(name: str) -> bool:
    """Return whether a name is that of a hidden file, of Office's lock file, or of clutter."""
    return name.startswith((".", "~$")) or name.lower() in CLUTTER


def split_path(path: str) -> tuple[str, ...]:
    """Split a relative path into names, at slashes and at the backslashes of Windows."""
    return tuple(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))


@contextmanager
def opened(entry: Entry) -> Iterator[list[Entry]]:
    """List what is directly inside a folder or an archive, sorted by name.

    The `parts` of each child start with the `parts` of `entry`. The files of an archive can be
    read only until the `with` block ends. Links on the disk are followed, except a link back to
    a folder above it.

    This raises `OSError` if the entry cannot be opened, and `ValueError` if an archive is
    damaged, has a password, or is over the limits.
    """
    if isinstance(entry, Folder):
        yield entry.children()
        return
    with ExitStack() as stack:
        is_tar = entry.name.lower().endswith(TAR_SUFFIXES)
        try:
            members = _tar_members(entry, stack) if is_tar else _zip_members(entry, stack)
        except ARCHIVE_ERRORS as error:
            kind = "tar" if is_tar else ".zip"
            reason = str(error).partition("\n")[0].rstrip(":")
            raise ValueError(f"{entry.place} is damaged or is no {kind} file ({reason})") from error
        yield _as_tree(entry, members)


def _open_file(path: str | Path) -> IO[bytes]:
    return Path(path).open("rb")


def _folder_on_disk(path: str, parts: tuple[str, ...], above: tuple[str, ...]) -> Folder:
    """`above` holds the real paths of the folders that the walk passed through to get here."""

    def children() -> list[Entry]:
        visited = (*above, os.path.realpath(path))
        entries: list[Entry] = []
        with os.scandir(path) as listing:
            for found in listing:
                if is_hidden(found.name):
                    continue
                own_parts = (*parts, found.name)
                if found.is_dir():
                    if os.path.realpath(found.path) not in visited:
                        entries.append(_folder_on_disk(found.path, own_parts, visited))
                elif found.is_file() or found.is_symlink():  # A broken link may be a lost file.
                    entries.append(file_at(found.path, own_parts))
        return sorted(entries, key=lambda entry: entry.name)

    return Folder(parts, path, children, path)


def _as_tree(archive: File, members: _Members) -> list[Entry]:
    """Arrange the members of an archive in folders, and return the top level."""
    contents: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    folders = set()

    def children_of(path: tuple[str, ...]) -> list[Entry]:
        return sorted(contents[path], key=lambda entry: entry.name)

    for path, file in members:
        if not path or any(map(is_hidden, path)):
            continue
        if len(path) > DEEPEST_MEMBER:
            raise ValueError(f"{archive.place} passes the limit of {DEEPEST_MEMBER} nested folders")
        folder = path if file is None else path[:-1]
        while folder and folder not in folders:
            folders.add(folder)
            place = f"{'/'.join(folder)} in {archive.place}"
            entry = Folder((*archive.parts, *folder), place, partial(children_of, folder))
            folder = folder[:-1]
            contents[folder].append(entry)
        if file is not None:
            contents[path[:-1]].append(file)
    return children_of(())


def _member(
    archive: File, name: str, size: int, open: Callable[[], IO[bytes]] | None
) -> tuple[tuple[str, ...], File | None]:
    """Describe one member. `open` is None for a folder. Any `..` in its name is dropped."""
    path = tuple(part for part in split_path(name) if part != "..")
    if open is None:
        return path, None
    return path, File((*archive.parts, *path), f"{name} in {archive.place}", open, None, name, size)


def _require_within_limits(archive: File, largest: int, total: int) -> None:
    if largest > LARGEST_FILE or total > LARGEST_ARCHIVE:
        raise ValueError(
            f"{archive.place} unpacks to more than the limit of 4 GiB a file or 1 TiB in all"
        )


def _scratch_file(stack: ExitStack) -> IO[bytes]:
    """Open a temporary file on the cache's disk. It has no name, and goes when it is closed."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return stack.enter_context(tempfile.TemporaryFile(dir=cache_folder()))


def _require_room(archive: File, size: int, free: int) -> None:
    if size > free // 2:
        raise ValueError(f"{archive.place} unpacks to over half the free space of the cache")


def _zip_members(archive: File, stack: ExitStack) -> _Members:
    stream = stack.enter_context(archive.open())
    if isinstance(stream, zipfile.ZipExtFile):
        # This zip is inside another. Every backward seek would unpack it again from its start.
        copy = _scratch_file(stack)
        _require_room(archive, archive.size, shutil.disk_usage(cache_folder()).free)
        shutil.copyfileobj(stream, copy)
        stream = copy
    packed = stack.enter_context(zipfile.ZipFile(stream))

    sizes = [member.file_size for member in packed.infolist()]
    _require_within_limits(archive, max(sizes, default=0), sum(sizes))
    if any(member.flag_bits & 1 for member in packed.infolist()):
        raise ValueError(f"{archive.place} has a password; unpack it and give the folder")

    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        if member.file_size > 2**16:
            return packed.open(member)
        return io.BytesIO(packed.read(member))  # This is much faster than many tiny reads.

    members = []
    for member in packed.infolist():
        is_folder = member.filename.endswith(("/", "\\"))
        opener = None if is_folder else partial(open_member, member)
        members.append(_member(archive, member.filename, member.file_size, opener))
    return members


def _tar_members(archive: File, stack: ExitStack) -> _Members:
    """A tar can be read only from front to back, so its files are copied out, under numbers."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(".tar", ".", cache_folder())))
    free, total = shutil.disk_usage(scratch).free, 0
    copies: dict[tuple[str, ...], Path] = {}

    def open_member(member: tarfile.TarInfo) -> IO[bytes]:
        folder = posixpath.dirname(member.name) if member.issym() else ""
        target = posixpath.normpath(posixpath.join(folder, member.linkname or member.name))
        if split_path(target) not in copies:
            raise ValueError("it is a link to no file of the archive")
        return copies[split_path(target)].open("rb")

    members = []
    with archive.open() as stream, tarfile.open(fileobj=stream) as packed:
        for number, member in enumerate(tqdm(packed, "unpacking", delay=1, disable=None)):
            total += member.size
            _require_within_limits(archive, member.size, total)
            _require_room(archive, total, free)
            if member.isfile() and (content := packed.extractfile(member)):
                copies[split_path(member.name)] = scratch / str(number)
                with (scratch / str(number)).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
            if member.isdir():
                members.append(_member(archive, member.name, 0, None))
            elif member.isfile() or member.issym() or member.islnk():
                opener = partial(open_member, member)
                members.append(_member(archive, member.name, member.size, opener))
    return members
