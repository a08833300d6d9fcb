"""How much of the CPU's arithmetic training puts to use, and how soon the command answers."""

import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from gentools.data import load_data
from gentools.training import Training
from gentools.training.setup.hardware import PRECISIONS

SIDE, MODEL = 2048, "unet-small"


def seconds(work: Callable[[], object]) -> float:
    return median(timeit.repeat(work, number=1, repeat=9))


def main() -> None:
    digits = load_data("mnist-5k")
    with FlopCounterMode(display=False) as counter:
        (step,) = Training(digits, model=MODEL, steps=1, device="cpu")
    each = counter.get_total_flops() / step.images
    print(f"Training takes {each / 1e6:.0f} MFLOP an image.")

    print("| precision | matrix product, GFLOP/s | images/s | share |")
    for name in ("bf16", "fp32"):
        matrix = torch.randn(SIDE, SIDE).to(PRECISIONS[name])
        peak = 2 * SIDE**3 / seconds(partial(torch.mm, matrix, matrix))
        *_, last = Training(digits, model=MODEL, seconds=10, device="cpu", precision=name)
        rate = last.images / last.seconds
        print(f"| {name} | {peak / 1e9:.0f} | {rate:,.0f} | {rate * each / peak:.0%} |")

    ask = partial(subprocess.check_output, [sys.executable, "-m", "gentools", "--help"])
    print(f"gentools --help takes {seconds(ask):.2f} s.")


if __name__ == "__main__":
    main()
