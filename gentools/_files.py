"""Atomic writes: a file is written whole or not at all."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Windows cannot replace an open file. These waits, in seconds, let a reader or a scanner finish.
WAITS = (0.05, 0.15, 0.3, 0.5, 1) if os.name == "nt" else ()
IN_USE = "It is read-only, or still open in a program or a notebook"


@contextmanager
def atomic_open(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, then rename, so that a failure leaves an earlier file as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, cause_of(error), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def atomic_write(path: Path, content: bytes) -> None:
    """Write a file whole, or leave any earlier file as it was."""
    with atomic_open(path) as file:
        file.write(content)


@contextmanager
def atomic_append(path: Path, content: bytes) -> Iterator[None]:
    """Add to a file. If that fails, or the block fails to write, leave the file as it was."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield
    except OSError:
        with suppress(PermissionError):  # then nothing could be added either
            os.truncate(path, size)
        raise


def cause_of(error: OSError) -> str:
    """The reason for an error. Windows says "access is denied" for a file that is only open."""
    in_use = os.name == "nt" and isinstance(error, PermissionError)
    return IN_USE if in_use else str(error.strerror)


def _replace(partial: Path, path: Path) -> None:
    for seconds in WAITS:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(seconds)
    partial.replace(path)
