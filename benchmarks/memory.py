"""The memory of a long run, with its saves and previews, at each tenth of the way. Linux only."""

import argparse
import re
import tempfile
from pathlib import Path

from gentools.data import load_data
from gentools.training import Training
from gentools.viz import Monitor


def megabytes() -> float:
    return int(re.search(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--out", help="keep the run in this folder")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        training = Training(load_data(args.source), args.out or scratch, steps=args.steps)
        monitor = Monitor(training)
        for step in training:
            monitor.look()
            if step.number % max(1, args.steps // 10) == 0:
                print(f"step {step.number:,}: {megabytes():,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
