"""What a minute of `gentools train` gives from random weights, with every default."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def gentools(*arguments: object) -> tuple[str, float]:
    """What the command printed, and its peak memory in gigabytes."""
    command = [sys.executable, "-m", "gentools", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return printed, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    print("| data | seed | images/s | read as asked | Frechet | floor | matched floor | GB |")
    for source in args.sources:
        for seed in range(args.seeds):
            with tempfile.TemporaryDirectory() as run:
                common = "--data", source, "--seed", seed, "--device", "cpu"
                _, training_peak = gentools("train", *common, "--out", run, "--seconds", 60)
                printed, scoring_peak = gentools("eval", run, *common, "--n", 1000, "--json")
                *_, last = csv.DictReader(Path(run, "metrics.csv").read_text().splitlines())
            s, speed = json.loads(printed), int(last["images"]) / float(last["seconds"])
            floors = [f"{s[k]:.2f} ({s['frechet'] / s[k]:.1f})" for k in ("floor", "matched_floor")]
            print(
                f"| {source} | {seed} | {speed:,.0f} | {s['accuracy']:.1%} "
                f"(real {s['real']['accuracy']:.1%}) | {s['frechet']:.2f} "
                f"| {' | '.join(floors)} | {max(training_peak, scoring_peak):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
