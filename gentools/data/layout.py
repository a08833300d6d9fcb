"""What folders mean: some wrap everything, some are splits, and the rest are classes."""

from collections.abc import Sequence

from gentools.data.containers import File
from gentools.data.hints import Hints
from gentools.data.splits import SPLITS, of_split, split_folders, split_of, wanted


def in_split(files: list[File], hints: Hints, name: str) -> list[File]:
    """The files in the folders of one split, or all of them if there are no such folders."""
    wrappers = _wrappers(files)
    depth = len(wrappers)
    if folders := split_folders({file.parts[depth] for file in files if file.parts[depth + 1 :]}):
        chosen = of_split(folders, hints, name)
        if not {folder.lower() for folder in chosen} <= SPLITS:
            hints.say(f"{name} is in splits, and {', '.join(sorted(chosen))} is read; see --split")
        return [file for file in files if file.parts[depth] in chosen]
    hints.found_splits |= any(split_of(folder) in wanted(hints) for folder in wrappers)
    return files


def class_folders(files: Sequence[File], hints: Hints, name: str) -> list[str] | None:
    """The class of each file, if each lies in a folder."""
    depth = len(_wrappers(files))
    loose = [file for file in files if len(file.parts) == depth + 1]
    if 0 < len(loose) < len(files):
        hints.say(f"{name} has no labels, because {loose[0].place} lies outside its class folders")
    return None if loose else [file.parts[depth] for file in files]


def _wrappers(files: Sequence[File]) -> tuple[str, ...]:
    """The folders that hold every file."""
    shared = files[0].parts[:-1]
    while any(file.parts[:-1][: len(shared)] != shared for file in files):
        shared = shared[:-1]
    return shared
