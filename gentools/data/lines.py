"""Read a text file as a set with one sequence on each line, and turn sequences back into text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gentools._files import atomic_write
from gentools.data.containers import file_at
from gentools.data.dataset import PADDING, Dataset

MOST_BYTES = 50_000_000
MOST_LINES = 1_000_000
LONGEST = 256  # Characters in a line.
MOST_ONE_HOT = 65_536  # The symbols times the length, which is the size of one item.
DECIMAL = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|nan|inf)")


def load_lines(path: Path) -> Dataset:
    """Read a UTF-8 text file as a set of sequences.

    Blank lines and spaces at the end of a line are left out. Accents are joined to their letters.
    """
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB for text")
    text = unicodedata.normalize("NFC", file_at(path).text())
    if PADDING in text:
        raise ValueError(f"{path} is not UTF-8 text; save it again as UTF-8")
    lines = []
    for number, line in enumerate(text.splitlines(), start=1):
        # Where files were joined, a byte-order mark starts the next one, and Ctrl-Z may end one.
        for piece in re.split("[\ufeff\x1a]", line):
            lines.append(piece.rstrip())
            if len(lines[-1]) > LONGEST:
                raise ValueError(
                    f"line {number:,} of {path} passes the limit of {LONGEST} characters"
                )
    return from_lines([line for line in lines if line], path.name)


def holds_numbers(path: Path) -> bool:
    """Return whether a text file starts like a table of numbers, as `numpy.savetxt` writes one.

    One whole number on each line is text, and so are single digits with spaces between them.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(2**16).splitlines()[:100]
    rows = [re.findall(r"[^\s,;]+", x) for x in lines if x.strip() and not x.startswith("#")]
    if len(rows) > 2:
        rows = rows[1:-1]  # The first may be a header, and the last may be cut short.
    cells = [cell for row in rows for cell in row]
    if len(set(map(len, rows))) != 1 or not all(map(DECIMAL.fullmatch, cells)):
        return False
    if len(rows[0]) == 1:
        return any("." in cell for cell in cells)
    return any(len(cell) > 1 for cell in cells)


def from_lines(lines: Sequence[str], name: str = "lines") -> Dataset:
    """Make a set of sequences. Its alphabet is the padding, then the characters that occur."""
    if len(lines) > MOST_LINES:
        raise ValueError(f"{name} has more than the limit of {MOST_LINES:,} lines")
    alphabet = PADDING + "".join(sorted(set("".join(lines))))
    length = max(map(len, lines), default=0)
    if len(alphabet) * length > MOST_ONE_HOT:
        raise ValueError(
            f"{name} has {len(alphabet):,} symbols and lines of up to {length} characters, whose "
            f"product passes the limit of {MOST_ONE_HOT:,}"
        )
    # NumPy stores strings as 32-bit code points, padded with zeros to one length.
    codes = np.array(lines, dtype=str)[:, None].view(np.int32)
    return Dataset(torch.from_numpy(codes), name=name, alphabet=alphabet)


def lines_of(data: Dataset) -> list[str]:
    """Return the sequences of a set as strings."""
    if not data.alphabet:
        raise ValueError(f"{data.name} holds {data.kind}, and not text")
    codes = data.items.int().contiguous().numpy()
    return [str(line) for line in codes.view(f"U{codes.shape[1]}")[:, 0]]


def spelled_like(data: Dataset, other: Dataset) -> Dataset:
    """Return the lines of `data` with the alphabet and the length of `other`."""
    missing = other.shape[-1] - data.shape[-1]
    if not data.alphabet or missing < 0 or not set(data.alphabet) <= set(other.alphabet):
        raise ValueError(f"validation needs text no longer than {other.name}'s, in its characters")
    return replace(data, items=pad(data.items, (0, missing)), alphabet=other.alphabet)


def to_lines(x: Tensor, alphabet: str) -> list[str]:
    """Return the text of one-hot sequences, which have the shape (n, symbols, length)."""
    rows = x.argmax(dim=1).tolist()
    return ["".join(alphabet[symbol] for symbol in row).replace(PADDING, "") for row in rows]


def save_lines(path: Path, lines: Iterable[str]) -> None:
    """Write the lines to a UTF-8 text file."""
    atomic_write(path, "".join(f"{line}\n" for line in lines).encode())
