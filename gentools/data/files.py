"""The files that make up a source of data, as one flat list."""

import io
import json
import os
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from gentools._extras import import_extra
from gentools.data.containers import (
    Entry,
    File,
    Folder,
    entry_at,
    is_archive,
    opened,
    split_path,
)


@contextmanager
def files_in(source: Path) -> Iterator[list[File]]:
    """List every file of a folder or an archive, in an order that depends only on the names."""
    with ExitStack() as stack:
        root = entry_at(source)
        if isinstance(root, Folder):
            found = list(_walk(root, stack))
        elif is_archive(root):
            children = stack.enter_context(opened(root))
            below = (file for child in children for file in _walk(child, stack))
            found = [file._replace(parts=file.parts[1:]) for file in below]
        else:
            found = [root]
        files = [file._replace(parts=tuple(map(composed, file.parts))) for file in found]
        yield sorted(files, key=lambda file: file.parts)


def composed(name: str) -> str:
    """Return the name with its accents joined to their letters, which macOS stores apart."""
    return unicodedata.normalize("NFC", name)


def state_of(status: os.stat_result) -> tuple[int, ...]:
    """Return numbers that change when a file does.

    Except on Windows, they also change if a tool has kept the time of the last modification.
    """
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def state_of_source(source: Path) -> object:
    """Return a value that changes when any file is added, removed, renamed or edited."""
    states = []
    for file in _files_below(entry_at(source)):
        if file.name == "lock.mdb":  # Every reader of an LMDB database touches this file.
            continue
        try:
            states.append((file.parts, state_of(os.stat(file.place))))  # noqa: PTH116, for speed
        except FileNotFoundError:  # It is a broken link.
            if not file.path or not Path(file.path).is_symlink():
                raise
            states.append((file.parts, ()))
    return states


def is_run(folder: str | Path) -> bool:
    """Return whether a folder holds a training run, whose previews are not part of any data."""
    try:
        return "fingerprint" in json.loads(Path(folder, "config.json").read_bytes())
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _files_below(entry: Entry) -> Iterator[File]:
    """Yield the files at any depth, without opening archives or entering run folders."""
    if isinstance(entry, File):
        yield entry
    elif not (entry.parts and entry.path and is_run(entry.path)):
        for child in entry.children():
            yield from _files_below(child)


def _walk(entry: Entry, stack: ExitStack) -> Iterator[File]:
    for file in _files_below(entry):
        if ".." in split_path(file.member):  # Like tar, skip what points outside its archive.
            continue
        if file.name == "data.mdb":
            yield from _in_lmdb(file, stack)
        else:
            yield file


def _in_lmdb(file: File, stack: ExitStack) -> Iterator[File]:
    """Yield the entries of an LMDB database as picture files.

    LSUN's `church_outdoor_val_lmdb` is read as if it were the folder `val/church_outdoor`.
    """
    if file.path is None:
        raise ValueError(f"{file.place} is an LMDB database; unpack it and give the folder")
    folder, parts = Path(file.path).parent, file.parts[:-1]
    lmdb = import_extra("lmdb", f"reading {folder}")
    if parts and parts[-1].endswith("_lmdb"):
        category, _, split = parts[-1].removesuffix("_lmdb").rpartition("_")
        parts = (*parts[:-1], split, category)
    try:
        database = stack.enter_context(lmdb.open(str(folder), readonly=True, lock=False))
        pages = database.info()["last_pgno"] + 1
        if file.size < pages * database.stat()["psize"]:
            raise lmdb.Error("it is cut short")  # Reading on would crash Python.
        with database.begin() as reader:
            keys = list(reader.cursor().iternext(values=False))
    except lmdb.Error as error:
        raise ValueError(f"{folder} is damaged or is no LMDB database ({error})") from error

    def read(key: bytes) -> IO[bytes]:
        with database.begin() as reader:
            return io.BytesIO(reader.get(key))

    for key in keys:  # The suffix marks each entry as a picture. Its real format may be any.
        yield File((*parts, f"{key.hex()}.webp"), f"{key!r} in {folder}", partial(read, key))
