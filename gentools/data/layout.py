"""What folders mean: some wrap everything, some are splits, and the rest are classes."""

from typing import NamedTuple

from gentools.data.files import File

SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "unlabeled"}
SAME_SPLIT = {
    "train": ("train", "training"),
    "test": ("test", "testing", "val", "valid", "validation"),
    "val": ("val", "valid", "validation"),
}


class Layout(NamedTuple):
    files: list[File]
    labels: list[int] | None  # one for each file
    class_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def arrange(files: list[File], split: str | None, name: str) -> Layout:
    """Keep the files of one split, and give each the number of its class folder."""
    files = _of_split(files, split, name)
    depth = len(_wrappers(files))
    files = [file._replace(parts=file.parts[depth:]) for file in files]
    names = sorted({file.parts[0] for file in files if len(file.parts) > 1})
    loose = next((file for file in files if len(file.parts) == 1), None)
    if loose and names:
        note = f"{name} has no labels, because {loose.place} lies outside its class folders"
        return Layout(files, None, notes=(note,))
    if loose:
        return Layout(files, None)
    numbers = {name: number for number, name in enumerate(names)}
    return Layout(files, [numbers[file.parts[0]] for file in files], tuple(names))


def _wrappers(files: list[File]) -> tuple[str, ...]:
    """The folders that hold every file."""
    shared = files[0].parts[:-1]
    while any(file.parts[:-1][: len(shared)] != shared for file in files):
        shared = shared[:-1]
    return shared


def _of_split(files: list[File], split: str | None, name: str) -> list[File]:
    wanted = SAME_SPLIT.get(split or "train", (split,))
    wrappers = _wrappers(files)
    depth = len(wrappers)
    folders = {file.parts[depth].lower() for file in files if len(file.parts) > depth + 1}
    if len(folders & SPLITS) < 2:  # one alone may be a class: trains, among cars and ships
        if split in (None, "train") or any(folder.lower() in wanted for folder in wrappers):
            return files
        raise ValueError(f"{name} has no split {split!r}: it has no folders such as train and test")
    for folder in wanted:
        if folder in folders:
            return [file for file in files if file.parts[depth].lower() == folder]
    choices = ", ".join(sorted(folders & SPLITS))
    raise ValueError(f"{name} has no split {split or 'train'!r}; choose from {choices}")
