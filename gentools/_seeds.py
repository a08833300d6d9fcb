"""Many independent random streams from one seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

CPU = torch.device("cpu")


def derive_seed(seed: int, purpose: str, index: int) -> int:
    """The seed of stream number `index` for this `purpose`.

    Torch uses only 32 bits of a seed, so hashing every index would give some pairs of streams
    the same one. Counting up from a hashed start never does.
    """
    start = random.Random(f"{seed} {purpose}").getrandbits(32)
    return (start + index) % 2**32


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch, NumPy and `random` inside the block, and leave them undisturbed outside it."""
    on_cpu = device.type == "cpu"
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([] if on_cpu else [device], device_type=device.type):
        if on_cpu:
            torch.default_generator.manual_seed(seed)  # `torch.manual_seed` would seed GPUs too
        else:
            torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
