"""Decide which folders of a source are splits, which are classes, and which wrap everything."""

from collections.abc import Sequence

from gentools.data.containers import File
from gentools.data.files import SHARD_MARK
from gentools.data.hints import Hints
from gentools.data.labels import NO_LABELS
from gentools.data.listings import Parts, Record
from gentools.data.splits import (
    SPLITS,
    choose_split,
    split_in,
    split_in_cell,
    split_names_among,
    subject_of,
)

# `valid` is not among these, since it may be a class beside `invalid`.
HELD_OUT_NAMES = {"test", "testing", "val", "validation"}


class Folders:
    """The splits and the classes that the paths of some files give them.

    `splits` holds the split of each file that has one. Split folders may be at any depth, so both
    `train/cat` and `cat/train` are understood.
    """

    def __init__(self, files: list[File], hints: Hints, *, are_tables: bool) -> None:
        self.splits: dict[Parts, str] = {}
        self._hints = hints
        self._files = files
        self._parents: set[Parts] = set()  # The folders that have splits directly inside them.
        self._not_classes: set[tuple[int, str]] = set()  # Split folders, by their depth and name.
        for depth in range(max(len(file.parts) for file in files) - 1):
            self._find_split_folders(depth)
        if are_tables or not self.splits:
            self._find_splits_in_file_names(are_tables=are_tables)
        if hints.declines("split"):
            self.splits = {}

    def of_split(self, records: list[Record], name: str) -> list[Record]:
        """Return the records of the split that was asked for."""
        hints = self._hints
        if hints.declines("split"):
            return records
        if not any(record.split for record in records):
            self._find_lone_held_out_folder(records)
        present = {record.split for record in records if record.split}
        if not present:
            self._accept_split_in_shared_name()
            return records

        chosen = choose_split(present, hints, name)
        outside = []
        for record in records:
            if record.split is None and hints.keeps(record.file.parts):
                record.split = "train"
            elif record.split is None:
                outside.append(record.file)
        self._account_for_files_outside_splits(outside)
        selected = [record for record in records if record.split == chosen]
        folders = {
            part
            for record in selected
            for depth, part in enumerate(record.file.parts[:-1])
            if record.file.parts[:depth] in self._parents
        }
        if len(present) > 1 and not (folders and {x.lower() for x in folders} <= SPLITS.keys()):
            hints.say(f"{name} is in splits, and {chosen} is read; see --split")
        return selected

    def may_be_classes(self, files: Sequence[File]) -> bool:
        """Return whether the folders of the training files could give them labels."""
        training = [file for file in files if self.splits.get(file.parts, "train") == "train"]
        classes, loose = self.classes_of(training or files)
        return bool(classes) and len(loose) <= len(classes)

    def classes_of(self, files: Sequence[File]) -> tuple[dict[Parts, str], list[File]]:
        """Return the class of each file that is in a class folder, and the files outside them.

        The class folders are at the first depth that has two or more folders.
        """
        paths = {file.parts: self._class_path(file) for file in files}
        for depth in range(max(map(len, paths.values()))):
            classes = {parts: path[depth] for parts, path in paths.items() if len(path) > depth}
            if len(set(classes.values())) > 1:
                return classes, [file for file in files if file.parts not in classes]
        return {}, list(files)

    def with_classes(self, records: list[Record], name: str) -> list[Record]:
        """Label the records by their folders. A few pictures outside the folders are left out."""
        classes, loose = self.classes_of([record.file for record in records])
        if not classes:
            return records
        if len(loose) > len(classes):
            self._hints.say(f"{name} has no labels, since most of it is outside its folders")
            return records
        if len(loose) > max(1, len(classes) // 20):
            pattern = "/".join(("", *loose[0].parts[:-1], f"*{loose[0].suffix}"))
            raise ValueError(
                f"{name} has a folder for each class, but {len(loose):,} pictures are outside "
                f"them, such as {loose[0].place}. Move them, or leave them out with "
                f'--ignore "{pattern}". {NO_LABELS}'
            )
        if loose:
            self._hints.say(
                f"left out {len(loose):,} pictures, because {loose[0].place} lies outside the "
                "class folders; to read everything without labels, give --columns label="
            )
        inside = [record for record in records if record.file.parts in classes]
        for record in inside:
            record.labels, record.class_names = [classes[record.file.parts]], ()
        return inside

    def _class_path(self, file: File) -> list[str]:
        """Return the folders above a file, without those that cannot be classes."""
        return [
            part
            for depth, part in enumerate(file.parts[:-1])
            if (depth, part) not in self._not_classes and not part.endswith(SHARD_MARK)
        ]

    def _find_split_folders(self, depth: int) -> None:
        files = [file for file in self._files if len(file.parts) > depth + 1]
        names = split_names_among({file.parts[depth] for file in files})
        if len(set(map(subject_of, names))) == 1:  # CycleGAN's `trainA` and `trainB` are classes.
            self._not_classes.update((depth, name) for name in names)
        for file in files:
            if file.parts[depth] in names:
                self._parents.add(file.parts[:depth])
                self._assign(file, file.parts[depth])

    def _find_splits_in_file_names(self, *, are_tables: bool) -> None:
        """Find `train.csv` and `test.csv`. For pictures, every name must have a split in it."""
        named = [file for file in self._files if split_in(file.stem)]
        has_several = len({split_in(file.stem) for file in named}) > 1
        if has_several and (are_tables or len(named) == len(self._files)):
            for file in named:
                self._parents.add(file.parts[:-1])
                self._assign(file, file.stem)

    def _assign(self, file: File, name: str) -> None:
        """Put a file in the split in `name`. Only the training split can be divided again."""
        if self.splits.get(file.parts, "train") == "train":
            self.splits[file.parts] = str(split_in(name))

    def _find_lone_held_out_folder(self, records: list[Record]) -> None:
        """A folder `test` with no `train` beside it may be a split or a class. The user decides."""
        held_out = {}
        for record in records:
            for depth, part in enumerate(record.file.parts[:-1]):
                if part.lower() in HELD_OUT_NAMES and not self._hints.keeps(record.file.parts):
                    held_out[record.file.parts] = depth, part
        if not held_out or all(record.file.parts in held_out for record in records):
            return
        if self._hints.split is None:
            _, folder = next(iter(held_out.values()))
            raise ValueError(
                f"the folder {folder} may be a split, or may be part of the training data. To "
                f'leave it out, give --split train. To train on it, give --keep "{folder}"'
            )
        self._not_classes.update(held_out.values())
        for record in records:
            _, folder = held_out.get(record.file.parts, (0, "train"))
            record.split = split_in(folder)

    def _accept_split_in_shared_name(self) -> None:
        """Allow `--split test` for a source that is all in a folder or a file called `test`."""
        asked = self._hints.split or "train"
        accepted = {"test", "val"} if asked == "test" else {split_in_cell(asked)} - {None}
        if all(accepted.intersection(map(split_in, file.parts)) for file in self._files):
            self._hints.found_splits = True

    def _account_for_files_outside_splits(self, files: list[File]) -> None:
        """Files beside or above the splits belong to none. Files elsewhere are a reason to stop."""
        above = {parent[:end] for parent in self._parents for end in range(len(parent) + 1)}
        for file in files:
            is_beside = any(file.parts[:end] in self._parents for end in range(len(file.parts)))
            if not is_beside and file.parts[:-1] not in above:
                name = file.parts[-2] if len(file.parts) > 1 else file.name
                raise ValueError(
                    f"{file.place} is in no split, and the rest of the data is. Leave it out with "
                    f'--ignore "{name}", or train on it with --keep "{name}"'
                )
        if files:
            self._hints.say(
                f"left out {len(files):,} files that are in no split, such as {files[0].place}"
            )
