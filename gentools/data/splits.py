"""Recognise the names of splits, such as train and test, and choose the split that was asked for.

A split can be named by a folder, a file, an array, or a cell of a table.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

from gentools.data.hints import Hints

# Each word for a split, and the split that it means.
SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
    "unlabeled": "unlabeled",
}
# These words mean a split only in a column of splits, or as a folder beside a lone `train`.
CELL_WORDS = {
    "dev": "val",
    "eval": "test",
    "evaluation": "test",
    "holdout": "test",
    "publictest": "test",
    "privatetest": "test",
    "unlabelled": "unlabeled",
}
SPLIT_WORD = re.compile(rf"(?<![A-Za-z])(?i:{'|'.join(SPLITS)})(?![a-z])")
# Words that say nothing about which pictures a folder or a file holds.
NEUTRAL_WORDS = {
    *("data", "dataset", "set", "image", "images", "img", "imgs", "jpegimages"),
    *("photo", "photos", "picture", "pictures", "pics", "frame", "frames"),
    *("input", "inputs", "original", "originals", "raw", "rgb", "x"),
}


@lru_cache(maxsize=4096)
def split_in(name: str) -> str | None:
    """Return the split in a name such as `seg_train`, `x_test`, `val2017` or `trainA`."""
    found = SPLIT_WORD.search(name)
    return SPLITS[found[0].lower()] if found else None


def split_in_cell(cell: str) -> str | None:
    """Return the split that a whole cell of a table names, such as `Training` or `test set`."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", cell).casefold())
    word = "".join(each for each in words if each not in NEUTRAL_WORDS)
    return SPLITS.get(word) or CELL_WORDS.get(word)


def words_of(name: str) -> list[str]:
    """Return the words of a name in lower case, without any split. `Test X` gives `["x"]`."""
    return re.findall(r"arr_\d+|[^\W_]+", SPLIT_WORD.sub("", name, count=1).lower())


@lru_cache(maxsize=4096)
def subject_of(name: str) -> str:
    """Return what a name says besides its split: "a" for `trainA`, and "" for `test_images2`."""
    letters = re.findall(r"[^\W\d_]+", " ".join(words_of(name)))
    return " ".join(word for word in letters if word not in NEUTRAL_WORDS)


def split_names_among(names: Collection[str]) -> set[str]:
    """Return the names that differ from another one only in their split.

    So `seg_train` and `seg_test` are splits, but `bullet_train` and `test_tube` are not. A lone
    `train` is not a split either, since it may be a class of vehicles, unless a name such as `eval`
    is beside it.
    """
    by_subject = defaultdict(set)
    for name in filter(split_in, names):
        by_subject[subject_of(name)].add(name)
    groups = [group for group in by_subject.values() if len(set(map(split_in, group))) > 1]
    if groups:
        return set().union(*groups)
    meanings = {name: split for name in names if (split := split_in_cell(name))}
    splits = set(meanings.values())
    return set(meanings) if "train" in splits and len(splits) == len(meanings) > 1 else set()


def choose_split(present: Collection[str], hints: Hints, place: object) -> str:
    """Return the split to read, among those that are `present`. Test falls back on val."""
    hints.found_splits = True
    if hints.split is None and len(present) == 1:
        return next(iter(present))
    asked = hints.split or "train"
    wanted = split_in_cell(asked) or asked
    if wanted == "test" and "test" not in present:
        wanted = "val"
    if wanted not in present:
        choices = ", ".join(sorted(present))
        raise ValueError(f"{place} has no split {asked!r}; with --split, choose from {choices}")
    return wanted
