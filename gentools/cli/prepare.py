"""`gentools prepare`: download the data and the models of the labs once, for a whole class."""

import os
import shutil
import stat
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gentools._hub import CIFAR10_PIPELINE, download, is_offline, model_folder
from gentools._places import prepared_model
from gentools.cli.outputs import require_writable
from gentools.cli.parser import user_path
from gentools.data.sources import DOWNLOADED
from gentools.evaluation.pretrained import DINOV2

DATA_SETS = ("mnist", "fashion-mnist", "cifar10")
MODELS = (CIFAR10_PIPELINE, DINOV2)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=user_path, metavar="DIR", help="a folder that every student can read"
    )


def run(folder: Path) -> None:
    """Download everything that the labs use into `folder`. One failure does not stop the rest."""
    require_writable(folder, folder=True)
    failed = []
    for name in (*DATA_SETS, *MODELS):
        fetch = _fetch_data if name in DATA_SETS else _fetch_model
        try:
            with _readable_by_all(folder):
                fetch(name, folder)
            print(f"{name}: ready", flush=True)
        except (OSError, ValueError) as error:
            print(f"{name}: {error}", flush=True)
            failed.append(name)

    if os.name != "nt" and not folder.stat().st_mode & stat.S_IXOTH:
        print(f"Others cannot enter {folder}. It existed before, so its permissions are unchanged.")
    if failed:
        raise ValueError(
            f"could not fetch {', '.join(failed)}. Run this again to fetch only those."
        )
    print(
        "On the students' computers, set GENTOOLS_OFFLINE=1, and set GENTOOLS_DATA to the place "
        f"where {folder} is mounted."
    )


@contextmanager
def _readable_by_all(folder: Path) -> Iterator[None]:
    """Let everyone read what the block adds to `folder`. Older files keep their permissions."""

    def contents() -> set[tuple[Path, int]]:
        # The inode number tells a file from an older one that it has replaced.
        paths = (folder, *folder.rglob("*"))
        return {(path, path.lstat().st_ino) for path in paths if path.exists()}

    before = contents()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for path, _ in contents() - before:
            added_rights = 0o555 if path.is_dir() else 0o444
            path.chmod(stat.S_IMODE(path.stat().st_mode) | added_rights)


def _fetch_data(name: str, folder: Path) -> None:
    for split in ("train", "test"):
        DOWNLOADED[name](folder, split)


def _fetch_model(name: str, folder: Path) -> None:
    """Copy a model into `folder`. It gets its real name only when it is complete."""
    copy = prepared_model(name, folder)
    if copy.is_dir():
        return
    # `download` also completes a copy in the hub's cache that an interrupted download left.
    source = model_folder(name) if is_offline() else download(name)
    copy.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=copy.parent) as scratch:
        shutil.copytree(source, Path(scratch, "complete")).rename(copy)
