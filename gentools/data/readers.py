"""A reader for each kind of file that holds a table. All give columns by name, and judge none."""

import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import IO, Any

import numpy as np
from numpy.lib.format import read_array
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from gentools._extras import import_extra
from gentools.data.containers import File
from gentools.data.dataset import MOST_IN_MEMORY
from gentools.data.spreadsheets import read_csv

Column = NDArray[Any] | list[File]  # numbers or text, or else pictures that are still encoded
Columns = dict[str, Column]


@contextmanager
def reading(name: object, suffix: str) -> Iterator[None]:
    """Turn any of the dozen ways in which a library reports damage into one message."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if "Object arrays" in str(error) or "Python objects" in str(error):
            raise ValueError(
                f"{name} holds pickled Python objects, which are never loaded because they can "
                "run code; save plain arrays of numbers or text"
            ) from error
        reason = str(error).partition(". ")[0]  # NumPy goes on to suggest unpickling
        raise ValueError(f"{name} is damaged or is no {suffix} file ({reason})") from error


def _whole(file: File) -> IO[bytes]:
    """Each seek inside a zip would unpack the file again."""
    stream = file.open()
    if not isinstance(stream, zipfile.ZipExtFile):
        return stream
    with reading(file.place, file.suffix), stream:
        return io.BytesIO(stream.read())


def _read_npy(file: File) -> Columns:
    with _whole(file) as stream, reading(file.place, ".npy"):
        return {"arr_0": read_array(stream)}


def _read_npz(file: File) -> Columns:
    with _whole(file) as stream:
        with reading(file.place, ".npz"), zipfile.ZipFile(stream) as packed:
            size = sum(member.file_size for member in packed.infolist())
            if any(member.comment for member in packed.infolist()):  # which could swallow labels
                raise ValueError("its list of arrays is garbled")
        _require_room(file, size)
        with reading(file.place, ".npz"), NpzFile(stream, allow_pickle=False) as archive:
            return {key: np.asarray(archive[key]) for key in archive.files}


def _read_jsonl(file: File) -> Columns:
    rows = []
    for number, line in enumerate(file.text().split("\n"), start=1):
        with reading(f"line {number} of {file.place}", "JSON"):
            rows += [{**json.loads(line)}] if line.strip() else []
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: _as_text([row.get(name) for row in rows]) for name in names}


def _as_text(values: list[Any]) -> NDArray[Any]:
    """Of several captions, the first."""
    firsts = (next(iter(each), None) if isinstance(each, list) else each for each in values)
    return np.array(["" if each is None else str(each) for each in firsts], dtype=object)


def _read_parquet(file: File) -> Columns:
    """The hub's layout: a picture is `bytes`, alone or in a struct, and classes may have names."""
    import_extra("pyarrow", f"reading {file.place}")
    from pyarrow import parquet

    with _whole(file) as stream:
        with reading(file.place, ".parquet"):
            source = parquet.ParquetFile(stream)
            groups = map(source.metadata.row_group, range(source.num_row_groups))
            about = json.loads((source.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        _require_room(file, sum(group.total_byte_size for group in groups))

    def cell(name: str, row: int) -> IO[bytes]:
        value = parquet_cells(file)[name][row]
        if not (content := value.get("bytes") if isinstance(value, dict) else value):
            raise ValueError("the table does not hold this picture's bytes")
        return io.BytesIO(content)

    columns: Columns = {}
    for name, values in parquet_cells(file).items():
        first = next((value for value in values if value is not None), None)
        classes = about.get("info", {}).get("features", {}).get(name, {})
        if isinstance(first, bytes) or (isinstance(first, dict) and "bytes" in first):
            columns[name] = [
                File(file.parts, f"{name} {row} of {file.place}", partial(cell, name, row))
                for row in range(len(values))
            ]
        elif isinstance(first, int) and None not in values:
            names = classes.get("names") if isinstance(classes, dict) else None
            columns[name] = np.array(values, np.dtype(int, metadata={"names": names or ()}))
        else:
            columns[name] = _as_text(values)
    return columns


@lru_cache(maxsize=2)  # so that a set in many files is never all in memory
def parquet_cells(file: File) -> dict[str, list[Any]]:
    from pyarrow import parquet

    with _whole(file) as stream, reading(file.place, ".parquet"):
        return dict(parquet.ParquetFile(stream).read().to_pydict())


def _require_room(file: File, size: int) -> None:
    if size > MOST_IN_MEMORY:
        raise ValueError(f"{file.place} unpacks to more than the limit of 4 GiB; an .npy has none")


READERS: dict[str, Callable[[File], Columns]] = {
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".csv": lambda file: {**read_csv(file)},
    ".tsv": lambda file: {**read_csv(file)},
    ".jsonl": _read_jsonl,
    ".parquet": _read_parquet,
}
