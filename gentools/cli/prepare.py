"""`gentools prepare`."""

import os
import shutil
import stat
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from gentools._places import prepared_model
from gentools.cli.outputs import require_writable
from gentools.cli.parser import user_path
from gentools.data.sources import DOWNLOADED
from gentools.evaluation.pretrained import DINOV2

DATA_SETS = ("mnist", "fashion-mnist", "cifar10")
MODELS = ("google/ddpm-cifar10-32", DINOV2)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=user_path, metavar="DIR", help="a folder that the room can read"
    )


def run(folder: Path) -> None:
    require_writable(folder, folder=True)
    errands = {name: partial(_fetch_data, name, folder) for name in DATA_SETS}
    errands |= {name: partial(_fetch_model, name, folder) for name in MODELS}
    failed = []
    for name, fetch in errands.items():
        try:
            with _shared(folder):
                fetch()
            print(f"{name}: ready", flush=True)
        except (OSError, ValueError) as error:
            print(f"{name}: {error}", flush=True)
            failed.append(name)

    if os.name != "nt" and not folder.stat().st_mode & stat.S_IXOTH:
        print(f"Others cannot enter {folder}. It was there before, so that is left to you.")
    if failed:
        raise ValueError(
            f"could not fetch {', '.join(failed)}. Run this again to fetch only those."
        )
    print(
        f"In the room, set GENTOOLS_OFFLINE=1, and GENTOOLS_DATA to wherever {folder} is mounted."
    )


@contextmanager
def _shared(folder: Path) -> Iterator[None]:
    """Whatever the umask, let everyone read what is added. What was there keeps its rights."""

    def contents() -> set[tuple[Path, int]]:
        return {
            (path, path.lstat().st_ino) for path in (folder, *folder.rglob("*")) if path.exists()
        }

    before = contents()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for path, _ in contents() - before:
            path.chmod(stat.S_IMODE(path.stat().st_mode) | (0o555 if path.is_dir() else 0o444))


def _fetch_data(name: str, folder: Path) -> None:
    for split in ("train", "test"):
        DOWNLOADED[name](folder, split)


def _fetch_model(name: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download

    if (copy := prepared_model(name, folder)).is_dir():
        return
    try:
        found = snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    except Exception as error:  # each HTTP client has errors of its own
        raise ConnectionError(f"could not download it: {str(error).splitlines()[0]}") from error
    copy.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=copy.parent) as scratch:
        shutil.copytree(found, Path(scratch, "whole")).rename(copy)
