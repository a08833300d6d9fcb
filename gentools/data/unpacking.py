"""Take known files out of a tar archive."""

import shutil
import tarfile
from collections.abc import Collection
from pathlib import Path

from gentools._files import atomic_open


def unpack(archive: Path, folder: Path, names: Collection[str]) -> None:
    """Put the members with these `names` straight in `folder`. The archive chooses no path."""
    with tarfile.open(archive) as members:
        for member in members:
            name = member.name.rpartition("/")[2]
            if name in names and (content := members.extractfile(member)):
                with atomic_open(folder / name) as file:
                    shutil.copyfileobj(content, file)
