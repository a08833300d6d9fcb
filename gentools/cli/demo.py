"""`gentools demo`: train on the bundled digits, then generate new ones and score them."""

from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

from gentools._files import atomic_write
from gentools.cli.parser import DEVICE_HELP, user_path
from gentools.cli.train import train
from gentools.course import by_profile
from gentools.data import load_data
from gentools.evaluation import score
from gentools.runs.folder import Run
from gentools.training import Training
from gentools.viz import save_animation, save_grid


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=user_path, metavar="RUN", help="where the results go (default: runs/demo)")
    add("--seconds", type=float, metavar="S", help="how long to train (default: 60)")
    add("--device", metavar="D", help=DEVICE_HELP)


def run(out: Path = Path("runs/demo"), seconds: float | None = None, device: str = "auto") -> None:
    if seconds is None and Run(out).is_new():  # An existing run keeps its own budget.
        seconds = by_profile(ci=3, laptop=60, gpu=60)
    digits = load_data("mnist-5k")
    training = Training(digits, out, seconds=seconds, device=device)
    train(training, out, preview_every=0)

    # The model is asked for each digit in turn, which gives the proportions of the real set.
    n = by_profile(ci=100, laptop=1000, gpu=1000)
    print(f"Drawing {n:,} digits...", flush=True)
    images, labels = training.model.sample(n)
    save_grid(out / "samples.png", images[:100], columns=10, zoom=2)
    save_animation(out / "denoising.gif", training.model.trajectory(30), columns=10, zoom=2)
    print(f"Samples: {out / 'samples.png'} and {out / 'denoising.gif'}")

    result = score((images, labels), digits, device=device)
    result = replace(result, reference_role="training set")
    atomic_write(out / "score.json", result.to_json().encode())
    print(f"Score: {out / 'score.json'}\n\n{result}")
