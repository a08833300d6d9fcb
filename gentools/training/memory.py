"""Advice for when a device runs out of memory."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gentools._memory import is_out_of_memory


class OutOfMemoryError(torch.OutOfMemoryError, MemoryError):
    """An error that can be caught as torch's `OutOfMemoryError` or as Python's `MemoryError`."""


@contextmanager
def advice_on_memory(batch_size: int, accumulate: int | None = None) -> Iterator[None]:
    """If memory runs out inside the block, raise an error that says which setting to change.

    `accumulate` is the run's setting during training, and None during sampling.
    """
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        if batch_size == (accumulate or 1):
            advice = "Even one item at a time is too much: use a smaller model or a lower size."
        elif accumulate is None:
            advice = f"Lower batch_size to {batch_size // 2:,}."
        else:
            advice = (
                f"Set accumulate to {min(2 * accumulate, batch_size)}, which splits the batch "
                "without changing its gradient. Or start a new run with a lower batch_size."
            )
        message = f"out of memory, with a batch of {batch_size:,}.\n{advice}"
        raise OutOfMemoryError(message) from error
