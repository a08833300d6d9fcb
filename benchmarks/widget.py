"""How long the quickstart's widget takes to redraw, from a control's change to the new PNG."""

import time
from statistics import median

from gentools.training import load_model
from gentools.viz.widgets import denoising_explorer


def main() -> None:
    controls = denoising_explorer(load_model("pretrained-digits", device="cpu")).children[:3]
    for control in controls:
        times = []
        for value in range(1, 10):
            started = time.perf_counter()
            control.value = value
            times.append(1000 * (time.perf_counter() - started))
        print(f"{control.description}: median {median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
