"""Checks of `--out` that run before the work begins, so that a refusal loses nothing."""

import os
import secrets
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from gentools.data.files import is_run
from gentools.data.npy import files_beside


def require_writable(out: Path, *, folder: bool = False) -> None:
    """Refuse an `out` that cannot be written as a file, or with `folder`, as a folder.

    Permissions do not show that a disk is read-only, so this writes a small file and removes it.
    """
    if out.exists() and out.is_dir() != folder:
        raise ValueError(f"cannot write {out}: it is a {'file' if folder else 'folder'}")
    first_place = out.absolute() if folder else out.absolute().parent
    nearest = next(place for place in (first_place, *first_place.parents) if os.path.lexists(place))
    probe = nearest / f".{secrets.token_hex(8)}.probe"
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        cause = error.strerror if nearest.is_dir() else "it is no folder"
        raise ValueError(f"cannot write {out} in {nearest}: {cause}") from None


def protect_inputs(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an `out` that would replace an input, or would become part of an input folder.

    Links, and other spellings of one path, are recognised. Inputs that do not exist are ignored.
    """
    sources = [path for each in inputs for path in _with_its_files(each) if path.exists()]
    for written, source in product(_with_its_files(out), sources):
        is_inside = any(source.samefile(folder) for folder in _data_folders_around(written))
        if written.exists():
            holds_source = any(written.samefile(folder) for folder in source.resolve().parents)
            if written.samefile(source) or is_inside or holds_source:
                raise ValueError(
                    f"{written} would be replaced, and the input {source} needs it. "
                    "Choose another --out."
                )
        elif is_inside:
            raise ValueError(
                f"{written} would lie in {source}, and later be read as part of that data. "
                "Choose an --out outside it."
            )


def _with_its_files(path: Path) -> list[Path]:
    """The path, and for an `.npy` also the files beside it that hold its labels and conditions."""
    return [path, *files_beside(path)] if path.suffix.lower() == ".npy" else [path]


def _data_folders_around(path: Path) -> list[Path]:
    """The folders that would count `path` as their data. Readers do not look inside a run."""
    folders = [folder for folder in path.resolve().parents if folder.exists()]
    return [] if any(map(is_run, folders)) else folders
