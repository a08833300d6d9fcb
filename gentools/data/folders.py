"""Decide which folders of a source are splits, which are classes, and which wrap everything."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from gentools.data.containers import File
from gentools.data.files import SHARD, SHARD_MARK
from gentools.data.hints import Hints
from gentools.data.labels import NO_LABELS, class_key
from gentools.data.listings import Parts, Record
from gentools.data.splits import (
    NEUTRAL_WORDS,
    SPLITS,
    choose_split,
    split_in,
    split_in_cell,
    split_names_among,
    subject_of,
)

# `valid` is not among these, since it may be a class beside `invalid`.
HELD_OUT_NAMES = {"test", "testing", "val", "validation"}
# Folders whose names differ only in this number are parts of one set: `part1`, `images_002`.
PART_NAME = re.compile(r"(?i)((?:.*[\W_])?(?:part|shard|batch|chunk|images))[\W_]*\d+")


class Folders:
    """The splits and the classes that the paths of some files give them.

    `splits` holds the split of each file that has one. Split folders may be at any depth, so both
    `train/cat` and `cat/train` are understood.
    """

    def __init__(self, files: list[File], hints: Hints, *, are_tables: bool) -> None:
        self.splits: dict[Parts, str] = {}
        self._hints = hints
        self._files = files
        self._training: list[File] = []  # The training files, if another split was chosen.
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
        if chosen != "train":
            self._training = [record.file for record in records if record.split == "train"]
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

        The class folders are at the first depth that has two or more folders, other than parts.
        """
        _, folders = self._class_folders(files)
        classes = {parts: folder[-1] for parts, folder in folders.items()}
        return classes, [file for file in files if file.parts not in classes]

    def require_certain_classes(self, files: Sequence[File]) -> None:
        """Stop if the folders inside the class folders could be the real classes.

        That is so if a folder holds folders that are named like those beside it, as a nested copy
        of the set does, or if two folders hold the same folders, as two splits do.
        """
        level, folders = self._class_folders(files)
        if 2 * len(folders) < len(files):  # The set gets no labels.
            return
        inner: dict[Parts, set[str]] = defaultdict(set)
        holding_pictures = set()
        for file in files:
            if folder := folders.get(file.parts):
                below = [file.parts[depth] for depth in self._class_depths(file)[level + 1 :]]
                below = [name for name in below if name != folder[-1] and not _is_neutral(name)]
                if not below:
                    holding_pictures.add(folder[-1])
                elif not self._hints.keeps(folder):
                    inner[folder].add(below[0])

        first_holders: dict[str, Parts] = {}
        has_split_name = any(split_in_cell(folder[-1]) for folder in inner)
        for folder, names in sorted(inner.items(), key=lambda item: not split_in(item[0][-1])):
            if repeated := names & holding_pictures:
                _stop_at_folder(folder, f"{min(repeated)}, which is also beside it")
            # Classes often have numbered parts, such as years or clips, with the same names.
            telling = sorted(x for x in names if has_split_name or not SHARD.fullmatch(x))
            shared = [name for name in telling if first_holders.setdefault(name, folder) != folder]
            if len(shared) > 1 or (shared and has_split_name):
                other = first_holders[shared[0]][-1]
                _stop_at_folder(folder, f"{shared[0]}, as {other} does")

    def with_classes(self, records: list[Record], name: str) -> list[Record]:
        """Label the records by their folders. A few pictures outside the folders are left out."""
        classes, loose = self.classes_of([record.file for record in records])
        if not classes:
            classes, loose = self._classes_as_in_training(loose), []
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

    def _class_depths(self, file: File) -> list[int]:
        """Return the depths of the folders above a file, without those that cannot be classes."""
        return [
            depth
            for depth, part in enumerate(file.parts[:-1])
            if (depth, part) not in self._not_classes and not part.endswith(SHARD_MARK)
        ]

    def _class_folders(self, files: Sequence[File]) -> tuple[int, dict[Parts, Parts]]:
        """Return the level of the class folders among `_class_depths`, and each file's folder."""
        depths = {file.parts: self._class_depths(file) for file in files}
        for level in range(max(map(len, depths.values()), default=0)):
            folders = {
                parts: parts[: own[level] + 1] for parts, own in depths.items() if len(own) > level
            }
            distinct = set(folders.values())
            if len({folder[-1] for folder in distinct}) < 2:
                continue
            if not _are_parts(folders) or any(map(self._hints.keeps, distinct)):
                return level, folders
            name = min(distinct)[-1]
            self._hints.say(
                f"folders such as {name} are read as parts of one set; if they are classes, give "
                f'--keep "{name}"'
            )
        return 0, {}

    def _classes_as_in_training(self, files: Sequence[File]) -> dict[Parts, str]:
        """Return the class of each file, for a split that has only one of the training classes."""
        level, folders = self._class_folders(self._training)
        known = {class_key(name) for name in {folder[-1] for folder in folders.values()}}
        if 2 * len(folders) < len(self._training):
            return {}
        classes = {}
        for file in files:
            depths = self._class_depths(file)
            if len(depths) <= level or class_key(file.parts[depths[level]]) not in known:
                return {}
            classes[file.parts] = file.parts[depths[level]]
        return classes

    def _find_split_folders(self, depth: int) -> None:
        files = [file for file in self._files if len(file.parts) > depth + 1]
        names = split_names_among({file.parts[depth] for file in files})
        subjects = {subject_of(name) for name in names if split_in(name)}
        if len(subjects) == 1:  # CycleGAN's `trainA` and `trainB` are classes.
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
            self.splits[file.parts] = str(split_in(name) or split_in_cell(name))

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


def _is_neutral(name: str) -> bool:
    return name.lower() in NEUTRAL_WORDS


def _stop_at_folder(folder: Parts, content: str) -> None:
    path = "/".join(("", *folder))
    raise ValueError(
        f"the folder {folder[-1]} may be a class, or another split or copy of the set, since it "
        f'holds a folder {content}. Leave it out with --ignore "{path}", or read such folders as '
        f'classes with --keep "{path.rpartition("/")[0]}/*". {NO_LABELS}'
    )


def _are_parts(folders: Mapping[Parts, Parts]) -> bool:
    """Return whether folders only divide one set into parts. `folders` has each file's folder.

    They do if their names say so, or if each holds the thousand files that its number says:
    `01000/01234.png` or `00001/img00001234.png`.
    """
    names = {folder[-1] for folder in folders.values()}
    matches = [found for name in names if (found := PART_NAME.fullmatch(name))]
    if len(matches) == len(names):
        return len({found[1].lower() for found in matches}) == 1
    if not all(re.fullmatch(r"\d{4,}", name) for name in names):
        return False
    for parts, folder in folders.items():
        numbers = re.findall(r"\d+", parts[-1].rpartition(".")[0])
        if len(numbers) != 1:
            return False
        thousands = int(numbers[0]) // 1000
        if int(folder[-1]) not in (thousands, 1000 * thousands):
            return False
    return True
