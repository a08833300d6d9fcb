"""A text file as a data set, with a sequence on each line, and such sequences as text again."""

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
from gentools.data.dataset import END, Dataset

MOST_BYTES, MOST_LINES, LONGEST = 50_000_000, 1_000_000, 256
MOST_ONE_HOT = 65_536  # numbers for one line


def load_lines(path: Path) -> Dataset:
    """Blank lines and spaces at a line's end are left out, and accents are joined to letters."""
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB for text")
    text = unicodedata.normalize("NFC", file_at(path).text())
    if END in text:
        raise ValueError(f"{path} is not UTF-8 text; save it again as UTF-8")
    lines = [line.rstrip() for line in text.splitlines()]
    for number, line in enumerate(lines, start=1):
        if len(line) > LONGEST:
            raise ValueError(f"line {number:,} of {path} passes the limit of {LONGEST} characters")
    return from_lines([*filter(None, lines)], path.name)


def from_lines(lines: Sequence[str], name: str = "lines") -> Dataset:
    """Its alphabet is the characters that occur, after one that fills up the shorter lines."""
    if len(lines) > MOST_LINES:
        raise ValueError(f"{name} has more than the limit of {MOST_LINES:,} lines")
    alphabet, length = END + "".join(sorted({*"".join(lines)})), max(map(len, lines), default=0)
    if len(alphabet) * length > MOST_ONE_HOT:
        raise ValueError(
            f"{name} has {len(alphabet):,} symbols and lines of up to {length} characters, whose "
            f"product passes the limit of {MOST_ONE_HOT:,}"
        )
    codes = np.array(lines, dtype=str)[:, None].view(np.int32)
    return Dataset(torch.from_numpy(codes), name=name, alphabet=alphabet)


def lines_of(data: Dataset) -> list[str]:
    if not data.alphabet:
        raise ValueError(f"{data.name} holds {data.kind}, and not text")
    codes = data.items.int().contiguous().numpy()
    return [*map(str, codes.view(f"U{codes.shape[1]}")[:, 0])]


def spelled_like(data: Dataset, other: Dataset) -> Dataset:
    """The same lines in the alphabet and length of `other`."""
    spare = other.shape[-1] - data.shape[-1]
    if not data.alphabet or spare < 0 or not {*data.alphabet} <= {*other.alphabet}:
        raise ValueError(f"validation needs text no longer than {other.name}'s, in its characters")
    return replace(data, items=pad(data.items, (0, spare)), alphabet=other.alphabet)


def to_lines(x: Tensor, alphabet: str) -> list[str]:
    """The text of one-hot sequences, (n, symbols, length)."""
    rows = x.argmax(dim=1).tolist()
    return ["".join(alphabet[symbol] for symbol in row).replace(END, "") for row in rows]


def save_lines(path: Path, lines: Iterable[str]) -> None:
    atomic_write(path, "".join(f"{line}\n" for line in lines).encode())
