"""List the files that make up a source of data, and notice when they change."""

import io
import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from gentools._extras import import_extra
from gentools.data.containers import (
    ARCHIVE_SUFFIXES,
    Entry,
    File,
    Folder,
    entry_at,
    is_archive,
    opened,
    split_path,
)
from gentools.data.hints import Hints
from gentools.data.pictures import has_picture_suffix
from gentools.data.splits import split_in
from gentools.data.tables import ITEM_SUFFIXES

DEEPEST_ARCHIVE = 3  # Archives inside one another.
# An archive with such a name is one part of a set, and not a class: `part2`, `train-0003`.
SHARD = re.compile(r"(?i)(.*(part|shard|batch|chunk|vol|data|images?)[\W_]*\d+|(.*[\W_])?\d{3,})")
SHARD_MARK = "/"  # This ends the name of the folder that stands for such an archive.


@contextmanager
def files_in(source: Path, hints: Hints) -> Iterator[list[File]]:
    """List the files of a folder or an archive, in an order that depends only on their names.

    Hidden files, run folders, and whatever `hints` ignores are left out. An archive inside the
    source is listed as if it were a folder.
    """
    with ExitStack() as stack:
        root = entry_at(source)
        if isinstance(root, Folder):
            files = _wanted(list(_walk(root, stack)), hints)
        elif is_archive(root):
            files = _wanted(_members_of(root, (), stack), hints)
        else:
            files = [root]
        yield sorted(_with_archives_opened(files, stack, hints, 1), key=lambda file: file.parts)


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


def _wanted(files: list[File], hints: Hints) -> list[File]:
    renamed = (file._replace(parts=tuple(map(composed, file.parts))) for file in files)
    wanted = [file for file in renamed if not hints.ignores(file.parts)]
    for file in wanted if hints.keep else ():
        hints.keeps(file.parts)  # This records which of the patterns match anything.
    return wanted


def _members_of(archive: File, folder: tuple[str, ...], stack: ExitStack) -> list[File]:
    """List the files of an archive as if they were in `folder`."""
    children = stack.enter_context(opened(archive))
    return [
        file._replace(parts=(*folder, *file.parts[len(archive.parts) :]))
        for child in children
        for file in _walk(child, stack)
    ]


def _with_archives_opened(
    files: list[File], stack: ExitStack, hints: Hints, depth: int
) -> list[File]:
    """Replace each archive by its files, unless it holds no data or is already unpacked."""
    archives = list(filter(is_archive, files))
    if not archives:
        return files
    if depth > DEEPEST_ARCHIVE:
        raise ValueError(f"{archives[0].place} is inside too many archives; unpack them")
    outside = [file for file in files if not is_archive(file)]
    pictures = list(filter(has_picture_suffix, outside))
    folders = {file.parts[:end] for file in pictures for end in range(len(file.parts))}
    by_name = defaultdict(list)
    for file in outside:
        by_name[file.name].append(file)

    result, copies = list(outside), []
    for archive in archives:
        stem, is_kept = _stem_of_archive(archive), hints.keeps(archive.parts)
        if (*archive.parts[:-1], stem) in folders and not is_kept:
            copies.append(archive)
            continue
        members = _wanted(_as_folder(archive, stem, stack), hints)
        data = [file for file in members if _may_be_data(file)]
        is_split = split_in(stem) is not None
        if not data:
            result.append(archive)
        elif not (is_kept or (is_split and pictures)) and _are_copies(data, by_name):
            copies.append(archive)
        elif pictures and any(map(has_picture_suffix, data)) and not (is_kept or is_split):
            raise ValueError(
                f"there are pictures both inside and outside {archive.place}. To read both, give "
                f'--keep "{archive.name}". To leave the archive out, give --ignore "{archive.name}"'
            )
        else:
            result += _with_archives_opened(members, stack, hints, depth + 1)
    if copies:
        hints.say(f"archives that are already unpacked are not read, such as {copies[0].place}")
    return result


def _stem_of_archive(archive: File) -> str:
    suffix = next(each for each in ARCHIVE_SUFFIXES if archive.name.lower().endswith(each))
    return archive.name[: -len(suffix)]


def _as_folder(archive: File, stem: str, stack: ExitStack) -> list[File]:
    """List the files of an archive as if it had been unpacked to a folder called `stem`."""
    folder = (*archive.parts[:-1], stem + SHARD_MARK if SHARD.fullmatch(stem) else stem)
    files = []
    for file in _members_of(archive, (), stack):
        if file.parts == (stem,):  # Kaggle packs `train.csv` as `train.csv.zip`.
            parts = (*archive.parts[:-1], stem)
        elif file.parts[0] == stem:  # Most tools put a folder of the archive's name inside it.
            parts = (*folder, *file.parts[1:])
        else:
            parts = (*folder, *file.parts)
        files.append(file._replace(parts=parts))
    return files


def _may_be_data(file: File) -> bool:
    return has_picture_suffix(file) or file.suffix in ITEM_SUFFIXES or is_archive(file)


def _are_copies(members: list[File], by_name: dict[str, list[File]]) -> bool:
    """Return whether most of a sample of an archive's files are also outside it."""
    sample = members[:: max(1, len(members) // 16)]
    found = 0
    for member in sample:
        same_size = (file for file in by_name.get(member.name, ()) if file.size == member.size)
        found += any(file.read() == member.read() for file in same_size)
    return found > len(sample) / 2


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
