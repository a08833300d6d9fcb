"""What is said about picture files: in a `metadata` table, or in a `NAME.txt` beside each."""

import re
from collections.abc import Callable

import numpy as np

from gentools.data.columns import as_text, assign
from gentools.data.containers import File, split_path
from gentools.data.files import composed
from gentools.data.hints import Hints
from gentools.data.layout import in_split
from gentools.data.readers import READERS, Columns
from gentools.data.records import Record, rows_of

FILE_NAME = re.compile(r"(?i)\W?_?file.?name$")
ID = re.compile(r"(?i)(id|file.?name|image)$")


def is_metadata(file: File) -> bool:
    return file.suffix in READERS and file.stem.lower() == "metadata"


def described(pictures: list[File], files: list[File], hints: Hints, name: str) -> list[Record]:
    """Those of the split. A table speaks for all that lies in its folder, and may pair them."""
    unlisted = {file.parts: file for file in in_split(pictures, hints, name)}
    records = []
    for listing in filter(is_metadata, files):
        folder = listing.parts[:-1]
        below = [file for file in pictures if file.parts[: len(folder)] == folder]
        mine = {file.parts: file for file in below if file.parts in unlisted}
        if mine and (columns := _with_files(listing, below, hints)):
            rows = [*rows_of(assign(columns, hints, listing.place))]
            records += [row for row in rows if row.file.parts in mine]
            named = {file.parts for row in rows for file in (row.file, *dict(row.paired).values())}
            if left := [file.place for parts, file in mine.items() if parts not in named]:
                hints.say(f"left out {len(left):,} pictures not in {listing.place}, as {left[0]}")
            unlisted = {parts: file for parts, file in unlisted.items() if parts not in mine}
    records = sorted([*records, *map(Record, unlisted.values())], key=lambda each: each.file.parts)
    if hints.columns.get("text") == "":
        return records
    texts = {(*file.parts[:-1], file.stem): file for file in files if file.suffix == ".txt"}
    return [_captioned(record, texts) for record in records]


def _captioned(record: Record, texts: dict[tuple[str, ...], File]) -> Record:
    file = record.file
    beside = texts.get((*file.parts[:-1], file.stem)) or texts.get(file.parts)
    if record.text is not None or beside is None:
        return record
    return record._replace(text=np.array([beside.text()], object))


def _with_files(listing: File, pictures: list[File], hints: Hints) -> Columns | None:
    """Its columns, with the pictures themselves in those that name them."""
    columns, finders = READERS[listing.suffix](listing), _finders(listing, pictures)
    cells = {title: rows for title, rows in columns.items() if not isinstance(rows, list)}
    found: dict[str, list[File | None]] = {}
    for title, rows in cells.items():
        names = as_text(rows)
        ways = finders if ID.search(title) and not found else finders[:2]
        fewest = 1 if ID.search(title) else len(names) // 2 + 1  # a caption may be a file's name
        if find := next((w for w in ways if len([*filter(None, map(w, names))]) >= fewest), None):
            found[title] = [*map(find, names)]
    if not found:
        hints.say(f"{listing.place} is not used: it needs a column file_name that names pictures")
        return None

    whole = np.array([None not in row for row in zip(*found.values(), strict=True)])
    if not whole.all():
        first = int(whole.argmin())
        lost = next(cells[title][first] for title in found if found[title][first] is None)
        hints.say(f"left out {(~whole).sum():,} rows of {listing.place} with no file, as {lost!r}")
    kept: Columns = {title: rows[whole] for title, rows in cells.items() if title not in found}
    for title, files in found.items():
        chosen = (file for file, wanted in zip(files, whole, strict=True) if wanted)
        kept[FILE_NAME.sub("", title) or "x"] = [*filter(None, chosen)]
    return kept


def _finders(listing: File, pictures: list[File]) -> list[Callable[[str], File | None]]:
    """By the path from the table, by the name alone, or by that without its suffix."""

    def by(key: Callable[[File], tuple[str, ...]]) -> Callable[[str], File | None]:
        index = {key(file): file for file in pictures}
        index = index if len(index) == len(pictures) else {}
        return lambda name: index.get(split_path(composed(name)))

    depth = len(listing.parts) - 1
    return [by(lambda f: f.parts[depth:]), by(lambda f: f.parts[-1:]), by(lambda f: (f.stem,))]
