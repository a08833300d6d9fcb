"""The files in a folder, a `.zip` or an LMDB database, all seen in the same way."""

import io
import os
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from gentools._extras import import_extra

CLUTTER = {"__MACOSX", "Thumbs.db", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
LARGEST_FILE, LARGEST_ZIP = 4 * 2**30, 2**40  # bytes, unpacked


class File(NamedTuple):
    parts: tuple[str, ...]  # its folders below the source, and then its own name
    place: str  # where it is, for messages
    open: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return "." + self.parts[-1].rpartition(".")[2].lower()


def state_of(status: os.stat_result) -> tuple[int, ...]:
    """Changes when a file does, even (except on Windows) if a tool kept its modification time."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def state_of_source(source: Path) -> object:
    """Changes when any file is added, removed, renamed or edited."""
    if not source.is_dir():
        return state_of(source.stat())
    found = (each for each in _walk(source) if each[1].name != "lock.mdb")  # readers touch that
    return sorted((parts, entry.is_file() and state_of(entry.stat())) for parts, entry in found)


@contextmanager
def files_in(source: Path) -> Iterator[list[File]]:
    """Every file that is not hidden, in an order that depends only on the names."""
    with ExitStack() as stack:
        found = _in_folder(source, stack) if source.is_dir() else _in_zip(source, stack)
        # macOS spells accents in another way than other systems, which would change the order.
        composed = partial(unicodedata.normalize, "NFC")
        files = [file._replace(parts=tuple(map(composed, file.parts))) for file in found]
        yield sorted(files, key=lambda file: file.parts)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in CLUTTER


def _walk(
    folder: str | Path, parts: tuple[str, ...] = (), above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], os.DirEntry[str]]]:
    """Follows links, except those back to a folder that it is already in."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_hidden(entry.name):
                continue
            if entry.is_dir():
                yield from _walk(entry.path, (*parts, entry.name), (*above, real))
            elif entry.is_file() or entry.is_symlink():  # a broken link may be a lost picture
                yield (*parts, entry.name), entry


def _in_folder(folder: Path, stack: ExitStack) -> Iterator[File]:
    for parts, entry in _walk(folder):
        if entry.name == "data.mdb":
            yield from _in_lmdb(Path(entry.path).parent, parts[:-1], stack)
        else:
            yield File(parts, entry.path, partial(_open, entry.path))


def _open(path: str) -> IO[bytes]:
    return Path(path).open("rb")


def _in_zip(path: Path, stack: ExitStack) -> Iterator[File]:
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise ValueError(f"{path} is damaged or is no .zip file ({error})") from error
    members = archive.infolist()
    sizes = [member.file_size for member in members]
    if max(sizes, default=0) > LARGEST_FILE or sum(sizes) > LARGEST_ZIP:
        raise ValueError(f"{path} unpacks to more than the limit of 4 GiB a file or 1 TiB in all")

    def unpacked(member: zipfile.ZipInfo) -> IO[bytes]:
        if member.file_size > 2**16:
            return archive.open(member)
        return io.BytesIO(archive.read(member))  # much quicker than many tiny reads

    for member in members:
        name = member.filename.replace("\\", "/")  # as PowerShell writes them
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        if not (name.endswith("/") or any(map(_is_hidden, parts))):
            if member.flag_bits & 1:
                raise ValueError(f"{path} has a password; unpack it and give the folder")
            if parts[-1] == "data.mdb":
                raise ValueError(f"{path} holds an LMDB database; unpack it and give the folder")
            yield File(parts, f"{name} in {path}", partial(unpacked, member))


def _in_lmdb(folder: Path, parts: tuple[str, ...], stack: ExitStack) -> Iterator[File]:
    """LSUN's `church_outdoor_val_lmdb` reads as if it were the folder `val/church_outdoor`."""
    lmdb = import_extra("lmdb", f"reading {folder}")
    if parts and parts[-1].endswith("_lmdb"):
        category, _, split = parts[-1].removesuffix("_lmdb").rpartition("_")
        parts = (*parts[:-1], split, category)
    try:
        database = stack.enter_context(lmdb.open(str(folder), readonly=True, lock=False))
        pages = database.info()["last_pgno"] + 1
        if (folder / "data.mdb").stat().st_size < pages * database.stat()["psize"]:
            raise lmdb.Error("it is cut short")  # reading on would crash Python
        with database.begin() as reader:
            keys = list(reader.cursor().iternext(values=False))
    except lmdb.Error as error:
        raise ValueError(f"{folder} is damaged or is no LMDB database ({error})") from error

    def read(key: bytes) -> IO[bytes]:
        with database.begin() as reader:
            return io.BytesIO(reader.get(key))

    for key in keys:  # the suffix says that each entry has to be a picture, of whatever format
        yield File((*parts, f"{key.hex()}.webp"), f"{key!r} in {folder}", partial(read, key))
