"""What each choice in the default recipe is worth, found by undoing one at a time."""

import argparse
from pathlib import Path

from ledger import Ledger

from gentools.data import load_data

STEPS = 400
CHANGES = {
    "the defaults": {},
    "AdamW alone": {"optimiser": "adamw", "steps": 460},  # its steps are that much cheaper
    "v target": {"target": "v"},
    "noise target": {"target": "noise"},
    "no time shift": {"time_shift": 0},
    "uniform times": {"times": "uniform", "time_shift": 0},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/ablations"))
    parser.add_argument("--data", default="mnist", metavar="SOURCE")
    parser.add_argument("--n", type=int, default=1000, help="samples for each score")
    args = parser.parse_args()

    ledger, data = Ledger(args), load_data(args.data)
    for seed in range(3):
        for name, change in CHANGES.items():
            ledger.train(name, data, {"guided": {}}, **{"steps": STEPS, "seed": seed, **change})
    print(ledger.table())


if __name__ == "__main__":
    main()
