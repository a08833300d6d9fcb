"""Captions as a tensor: the UTF-8 bytes of each caption in a row, padded with zeros.

A row of zeros is an item without a caption.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gentools.data.hints import Hints

LONGEST = 1024  # Bytes.


def tidy_captions(captions: Sequence[str], hints: Hints) -> list[str]:
    """Put each caption on one line, and cut it to the limit."""
    encoded = [" ".join(caption.split()).encode(errors="replace") for caption in captions]
    if too_long := sum(len(caption) > LONGEST for caption in encoded):
        hints.say(f"{too_long:,} captions are cut to the limit of {LONGEST:,} bytes")
    if blank := encoded.count(b""):
        hints.say(f"{blank:,} of {len(encoded):,} pictures have no caption")
    return [caption[:LONGEST].decode(errors="ignore") for caption in encoded]


def to_rows(captions: Sequence[str]) -> Tensor:
    """Return the captions as a uint8 tensor of shape (n, length of the longest)."""
    padded = np.array([caption.encode() for caption in captions])
    return torch.from_numpy(padded.view(np.uint8).reshape(len(captions), -1))


def from_rows(rows: Tensor) -> list[str]:
    """Return the captions that `to_rows` stored."""
    return [bytes(row).rstrip(b"\0").decode() for row in rows.tolist()]
