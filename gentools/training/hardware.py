"""In what precision a device computes, and what fits in its memory."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch

from gentools._arguments import choose
from gentools.data import Dataset

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
MOST_ON_GPU = 2**30  # bytes of data
# On a CPU, torch's strided bf16 convolution of a map one pixel wide has a wrong gradient.
# Our U-Nets make such a map from any picture narrower than this.
NARROWEST_IN_BF16 = 5


def pick_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is half precision where the hardware is made for it, and fp32 elsewhere."""
    automatic = torch.float32
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        automatic = torch.bfloat16
    if device.type == "cuda":  # Colab's T4 claims bf16, but only emulates it, slowly
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        automatic = torch.bfloat16 if native else torch.float16
    return choose("precision", name, {"auto": automatic, **PRECISIONS})


def safe_precision(name: str, device: torch.device, shape: Sequence[int]) -> str:
    """The same name, or `fp32` if it could mean bf16 for items too narrow for that."""
    narrow = device.type == "cpu" and len(shape) > 1 and shape[-1] < NARROWEST_IN_BF16
    if narrow and name == "bf16":
        reason = f"on a CPU, bf16 can go wrong for items under {NARROWEST_IN_BF16} wide"
        warnings.warn(f"training in fp32: {reason}", stacklevel=3)
    return "fp32" if narrow and name in ("auto", "bf16") else name


def resident(data: Dataset, device: torch.device) -> Dataset:
    """The same data, with its pictures already on the GPU if they are few enough."""
    fits = device.type == "cuda" and data.kind == "pictures" and data.items.nbytes <= MOST_ON_GPU
    return replace(data, items=data.items.to(device)) if fits else data


@contextmanager
def advice_on_memory(batch_size: int, accumulate: int) -> Iterator[None]:
    """Each device reports a full memory in words of its own, and none says what to do."""
    try:
        yield
    except RuntimeError as error:
        phrases = "out of memory", "can't allocate memory", "not enough memory"
        if not any(phrase in str(error) for phrase in phrases):
            raise
        parts = min(2 * accumulate, batch_size)
        advice = (
            f"Set accumulate to {parts}: smaller parts, which learn the same as the whole batch."
            if parts > accumulate
            else "Even one item at a time is too much: use a smaller model or smaller pictures."
        )
        message = f"out of memory, with a batch of {batch_size:,}.\n{advice}"
        raise torch.OutOfMemoryError(message) from error
