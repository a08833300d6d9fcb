"""What fits in a GPU's memory and in a budget, and what to say when something does not."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, Self

import torch

from gentools._memory import is_out_of_memory
from gentools.data import Dataset

MOST_ON_GPU = 2**30  # bytes of data
T4_BYTES, T4_FLOPS = 14.5 * 2**30, 15e12  # its memory, and about a quarter of its peak in fp16
USABLE = 0.6  # of the memory; the rest is for weights, data and the convolutions' workspace


class Cost(NamedTuple):
    """Of training a network on one pixel."""

    flops: float
    kept: float  # bytes that the backward pass needs, in fp32


COSTS = {
    "quick-small": Cost(26e3, 215),
    "unet-small": Cost(62e3, 470),
    "unet-medium": Cost(320e3, 1180),
    "unet-large": Cost(27.5e6, 47_600),
}


class Card(NamedTuple):
    """A CUDA device at some precision. Its speed is estimated, so that no choice hangs on luck."""

    room: float  # bytes of fp32 that a pass may keep
    flops: float

    @classmethod
    def of(cls, device: torch.device, precision: torch.dtype) -> Self:
        """It is taken to be as much faster than a T4 as it has more memory."""
        try:
            memory = float(torch.cuda.get_device_properties(device).total_memory)
        except RuntimeError:  # an estimate is no reason to stop
            memory = T4_BYTES
        # Mixed precision leaves the norms in fp32, so it saves only a third.
        share, pace = (1, 0.25) if precision == torch.float32 else (2 / 3, 1)
        return cls(USABLE * memory / share, pace * T4_FLOPS * memory / T4_BYTES)

    def passes(self, model: str, batch_size: int, shape: Sequence[int]) -> int:
        """The fewest parts into which a batch must be cut."""
        at_once = self.room // (COSTS[model].kept * math.prod(shape[1:]))
        return math.ceil(batch_size / max(at_once, 1))

    def steps(self, model: str, batch_size: int, shape: Sequence[int], seconds: float) -> float:
        return seconds * self.flops / (COSTS[model].flops * batch_size * math.prod(shape[1:]))


def resident(data: Dataset, device: torch.device) -> Dataset:
    """The same data, with its pictures already on the GPU if they are few enough."""
    fits = device.type == "cuda" and data.kind == "pictures" and data.items.nbytes <= MOST_ON_GPU
    return replace(data, items=data.items.to(device)) if fits else data


class OutOfMemoryError(torch.OutOfMemoryError, MemoryError):
    """Caught as torch's error or as Python's."""


@contextmanager
def advice_on_memory(batch_size: int, accumulate: int | None = None) -> Iterator[None]:
    """No device says what to do about a full memory."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        advice = f"Lower batch_size to {batch_size // 2:,}."
        if batch_size == (accumulate or 1):
            advice = "Even one item at a time is too much: use a smaller model or a lower size."
        elif accumulate:
            parts = min(2 * accumulate, batch_size)
            advice = (
                f"Set accumulate to {parts}: smaller parts, which learn the same as the whole "
                "batch. Or start a new run with a lower batch_size."
            )
        message = f"out of memory, with a batch of {batch_size:,}.\n{advice}"
        raise OutOfMemoryError(message) from error
