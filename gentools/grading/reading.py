"""The code in a student's files, known by what they hold and not by what they are called."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from gentools.grading.program import Program
from gentools.grading.submissions import Entry, files_in

LARGEST_FILE, LARGEST_CODE = 200 * 2**20, 2**20  # bytes of a file; characters of one cell
UNOPENABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass
class Work:
    """The notebooks of one student by their names, and what the instructor should know."""

    programs: dict[str, Program] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_work(files: list[Entry]) -> Work:
    work = Work()
    for file in files:
        _read(file, work, nested=False)
    if not work.programs:
        names = ", ".join(file.name for file in files[:5]) or "nothing was handed in"
        work.notes.append(f"No notebook was found ({names}).")
    return work


def _read(file: Entry, work: Work, nested: bool) -> None:
    try:
        with file.open("rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            work.notes.append(f"{file.name} is over the limit of 200 MB, and was not read.")
        elif content.startswith(b"PK\x03\x04") and not nested:
            for inner in files_in(zipfile.Path(io.BytesIO(content))):
                _read(inner, work, nested=True)
        elif cells := _cells(content, file.name, work.notes):
            name = file.name + "'" * sum(known.rstrip("'") == file.name for known in work.programs)
            work.programs[name] = Program(cell for cell in cells if len(cell) <= LARGEST_CODE)
    except UNOPENABLE as error:
        work.notes.append(
            f"{file.name} could not be opened: {getattr(error, 'strerror', None) or error}."
        )


def _cells(content: bytes, name: str, notes: list[str]) -> list[str]:
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        cells = json.loads(content)["cells"]
        return [
            "".join(cell["source"]) for cell in cells if cell.get("cell_type", "code") == "code"
        ]
    text = content.decode("utf-8-sig", errors="replace")
    if '"cell_type"' in text and (cells := list(_whole_cells(text))):
        notes.append(f"{name} is damaged. The cells that could be read were marked.")
        return cells
    is_script = re.search(
        r"^def \w+\(", text[:LARGEST_CODE], re.MULTILINE
    )  # Colab's "Download .py"
    return [text] if is_script else []


def _whole_cells(text: str) -> Iterator[str]:
    """The sources that survive in a notebook which was cut short or badly merged."""
    for found in re.finditer(r'"source":\s*', text):
        with suppress(ValueError, TypeError, RecursionError):
            yield "".join(json.JSONDecoder().raw_decode(text, found.end())[0])
