"""Kill a training run with SIGKILL again and again, and compare it with one that was left alone."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LONGEST = 0.3  # seconds that a life is allowed after training has begun
STEPS_A_KILL = 30  # more than fit in that time, so the run outlasts its killer


def command(data: str, run: Path, steps: int) -> list[str]:
    flags = f"--steps {steps} --batch-size 4 --checkpoint-every 2 --flip --device cpu".split()
    return [sys.executable, "-m", "gentools", "train", "--data", data, "--out", str(run), *flags]


def starts(run: Path) -> int:
    log = run / "log.txt"
    return log.read_text().count("training from") if log.is_file() else 0


def outcome(run: Path) -> tuple[bytes, bytes, list[str]]:
    """The weights, and the metrics less their column of seconds."""
    rows = [row.rpartition(",")[0] for row in (run / "metrics.csv").read_text().splitlines()]
    return (run / "model.safetensors").read_bytes(), (run / "ema.safetensors").read_bytes(), rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--kills", type=int, default=50)
    args = parser.parse_args()
    steps, chance = STEPS_A_KILL * args.kills, random.Random(0)

    with tempfile.TemporaryDirectory() as folder:
        broken, unbroken = Path(folder, "broken"), Path(folder, "unbroken")
        kills = torn = 0
        for life in range(args.kills):
            began = time.time()
            child = subprocess.Popen(command(args.source, broken, steps), stdout=subprocess.DEVNULL)
            while starts(broken) <= life and child.poll() is None:
                time.sleep(0.005)
            time.sleep(chance.uniform(0, LONGEST))
            kills += child.poll() is None
            child.kill()
            child.wait()
            torn += any(path.stat().st_mtime > began for path in broken.rglob("*.partial"))
        for run in (broken, unbroken):
            subprocess.run(command(args.source, run, steps), stdout=subprocess.DEVNULL, check=True)

        same = outcome(broken) == outcome(unbroken)
        print(f"{kills} kills, {torn} of them while a file was half written")
        print(f"Weights and metrics after {steps} steps: {'identical' if same else 'DIFFERENT'}")
        sys.exit(0 if same and kills == args.kills else 1)


if __name__ == "__main__":
    main()
