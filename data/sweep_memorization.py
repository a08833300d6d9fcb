"""Rebuild the bundled `memorization.npz`: one recipe, on ever larger sets of digits."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

from gentools.course.sweep import NEAR, SWEEP, trial

SIZES = (16, 48, 96, 128, 160, 200, 256, 512, 1024, 4096)
STEPS, SAMPLES = 1200, 2000


def arrays_for(size: int) -> dict[str, np.ndarray]:
    torch.set_num_threads(1)
    found, examples = trial(size, STEPS, SAMPLES)
    print(size, found.fractions(NEAR), flush=True)
    pictures = {f"{size} {kind}": each.numpy() for kind, each in examples.items()}
    return {f"{size}": torch.stack(found).numpy(), **pictures}


def main() -> None:
    with ProcessPoolExecutor() as pool:
        arrays = {name: x for found in pool.map(arrays_for, SIZES) for name, x in found.items()}
    np.savez_compressed(SWEEP, sizes=SIZES, **arrays)


if __name__ == "__main__":
    main()
