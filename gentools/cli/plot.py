"""`gentools plot`: plot the loss, learning rate, speed and scores of runs."""

from argparse import ArgumentParser
from pathlib import Path

from gentools.cli.outputs import protect_inputs
from gentools.cli.parser import user_path
from gentools.cli.run_data import inputs_of_run
from gentools.runs.folder import Run
from gentools.viz import plot_runs


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=user_path, metavar="RUN", help="one run's folder, or several")
    add(
        "--out",
        type=user_path,
        metavar="FILE",
        help="a .png (default: curves.png in the first run)",
    )


def run(runs: list[Path], out: Path | None = None) -> None:
    if out is None:
        out = runs[0] / "curves.png"
    if out.suffix.lower() != ".png":
        raise ValueError(f"cannot write {out}; end --out with .png")
    for folder in runs:
        protect_inputs(out, inputs_of_run(Run(folder), out))
    plot_runs(*runs).save(out)
    print(f"Wrote {out}")
