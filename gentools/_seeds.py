"""Many independent random streams from one seed."""

import random


def derive_seed(seed: int, purpose: str, index: int) -> int:
    """The seed of stream number `index` for this `purpose`.

    Torch uses only 32 bits of a seed, so hashing every index would give some pairs of streams
    the same one. Counting up from a hashed start never does.
    """
    start = random.Random(f"{seed} {purpose}").getrandbits(32)
    return (start + index) % 2**32
