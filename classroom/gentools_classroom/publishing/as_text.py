"""Prints a notebook as plain text, so that git can show what has changed in it.

It imports only the standard library, so it works in a checkout where nothing is installed.
"""

import json
import sys
import textwrap
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def lines_of(cell: dict[str, Any]) -> Iterator[str]:
    """Yield a cell's type, tags, source and outputs. Its id and execution count are left out."""
    yield " ".join(["%%", cell["cell_type"], *cell["metadata"].get("tags", [])])
    yield "".join(cell["source"])
    for output in cell.get("outputs", []):
        yield textwrap.indent(describe(output), "> ")
    yield ""


def describe(output: dict[str, Any]) -> str:
    """Return the text of an output. A figure becomes one line, which changes when it does."""
    data = output.get("data", {})
    figure = "".join(data.get("image/png") or data.get("image/jpeg", ""))
    if figure:
        return f"figure {zlib.crc32(figure.encode()):08x}, {len(figure) // 1000} kB"
    text = output.get("text") or data.get("text/plain") or output.get("evalue", "")
    return "".join(text).rstrip()


if __name__ == "__main__":
    cells = json.loads(Path(sys.argv[1]).read_bytes())["cells"]
    sys.stdout.buffer.write("\n".join(line for cell in cells for line in lines_of(cell)).encode())
