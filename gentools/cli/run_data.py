"""The data that a stored run was trained on: recording where it is, and finding it again."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gentools.cli.parser import user_path
from gentools.cli.reading_flags import READING
from gentools.data.sources import BUILT_IN, DOWNLOADED
from gentools.training.setup.config import RunConfig


def describe_source(flags: Mapping[str, Any], run_folder: Path) -> dict[str, Any] | None:
    """What a run stores of the flags that read its data, or None if the user's code made that.

    A path is stored relative to the run, so the two can be moved together.
    """
    data = flags.get("data")
    if not isinstance(data, str):
        return None
    source = {name: flags[name] for name in sorted(READING) if flags.get(name) is not None}
    path = user_path(data).resolve()
    if not path.exists():
        return {"name": data} | source
    if path.drive != run_folder.resolve().drive:  # on Windows, no relative path leads there
        return {"path": path.as_posix()} | source
    return {"path": Path(os.path.relpath(path, run_folder.resolve())).as_posix()} | source


def flags_for_its_data(config: RunConfig, run_folder: Path) -> dict[str, Any]:
    """The flags that read a run's data again. If its path is unknown, its name is tried."""
    flags = dict(config.source or {})
    path, name = flags.pop("path", None), flags.pop("name", config.data)
    if path is not None and (run_folder / path).exists():
        return flags | {"data": str((run_folder / path).resolve())}
    return flags | {"data": name} if name else {}


def flags_for_its_shape(config: RunConfig) -> dict[str, Any]:
    """The flags that bring other pictures to the shape of a run's, in the same way."""
    if config.kind != "pictures":
        return {}
    channels, height, width = config.shape
    flags: dict[str, Any] = {"size": f"{height}x{width}", "crop": config.crop}
    if channels in (1, 3):
        flags["channels"] = channels
    return flags


def is_named_set(name: str) -> bool:
    """Whether `name` means a bundled or a downloaded data set, and not a file of the user's."""
    return (name in BUILT_IN or name in DOWNLOADED) and not Path(name).exists()


def places_of_its_data(config: RunConfig, run_folder: Path, near: Path) -> list[Path]:
    """Where a run's data is. If that is unknown, whatever has its name among `near`'s parents."""
    name = flags_for_its_data(config, run_folder).get("data")
    if name is None or is_named_set(name):
        return []
    if Path(name).is_absolute():
        return [Path(name)]
    near = near.resolve()
    return [place for place in (near, *near.parents) if place.name == name]
