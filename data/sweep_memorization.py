"""Rebuild the bundled `memorization.npz`, by training one model on each size of data set."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

from gentools.course.sweep import NEAR, SWEEP, trial

SIZES = (16, 48, 96, 128, 160, 200, 256, 512, 1024, 4096)
STEPS, SAMPLES = 1200, 2000


def arrays_for(size: int) -> dict[str, np.ndarray]:
    """Run the trial on `size` digits, and return its arrays under their names in the file."""
    torch.set_num_threads(1)
    found, examples = trial(size, STEPS, SAMPLES)
    print(size, found.fractions(NEAR), flush=True)
    pictures = {f"{size} {kind}": each.numpy() for kind, each in examples.items()}
    return {f"{size}": torch.stack(found).numpy(), **pictures}


def main() -> None:
    with ProcessPoolExecutor() as pool:
        arrays = {}
        for of_one_size in pool.map(arrays_for, SIZES):
            arrays.update(of_one_size)
    np.savez_compressed(SWEEP, sizes=SIZES, **arrays)


if __name__ == "__main__":
    main()
