"""A notebook as text, for git to compare. It needs nothing but Python, so any checkout can."""

import json
import sys
import textwrap
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def lines_of(cell: dict[str, Any]) -> Iterator[str]:
    """No ids or execution counts, and one line for a figure, which changes when it does."""
    yield " ".join(["%%", cell["cell_type"], *cell["metadata"].get("tags", [])])
    yield "".join(cell["source"])
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        if figure := "".join(data.get("image/png") or data.get("image/jpeg", "")):
            yield f"> figure {zlib.crc32(figure.encode()):08x}, {len(figure) // 1000} kB"
        else:
            text = output.get("text") or data.get("text/plain") or output.get("evalue", "")
            yield textwrap.indent("".join(text).rstrip(), "> ")
    yield ""


if __name__ == "__main__":
    cells = json.loads(Path(sys.argv[1]).read_bytes())["cells"]
    sys.stdout.buffer.write("\n".join(line for cell in cells for line in lines_of(cell)).encode())
