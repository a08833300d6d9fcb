"""The commands and their flags. A flag not given is left out, so defaults live elsewhere."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from gentools import __version__

DEVICE = "auto (default), cpu, cuda or mps"


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """The name of the command, and the arguments of its `run`."""
    parser = Parser(prog="gentools", description="Train diffusion models and sample from them.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, declare in {"demo": _demo, "lab": _lab, "train": _train, "sample": _sample}.items():
        declare(commands.add_parser(name, help=declare.__doc__, description=declare.__doc__))

    arguments, others = parser.parse_known_args(argv)
    if arguments.command == "lab":
        arguments.jupyter_flags = others
    elif others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    return vars(arguments)


def _demo(parser: Parser) -> None:
    """Train on the bundled digits for a minute, then draw and score new ones."""
    add = parser.add_argument
    add("--out", type=Path, metavar="RUN", help="where the results go (default: runs/demo)")
    add("--seconds", type=float, metavar="S", help="how long to train (default: 60)")


def _lab(parser: Parser) -> None:
    """Put the course in a folder and open it in JupyterLab."""
    parser.epilog = "Other flags, such as --no-browser or --port=8890, go to JupyterLab."
    parser.add_argument(
        "folder",
        nargs="?",
        default="my-course",
        type=Path,
        metavar="DIR",
        help="notebooks already there are left as they are (default: my-course)",
    )


def _train(parser: Parser) -> None:
    """Train a model. The same command again resumes it."""
    add = parser.add_argument
    add(
        "--data",
        required=True,
        metavar="SOURCE",
        help="mnist, mnist-5k, fashion-5k, blobs, circle, moons, spiral, or an .npz file",
    )
    add("--out", required=True, type=Path, metavar="RUN", help="the run's folder")
    budget = parser.add_mutually_exclusive_group().add_argument
    budget("--steps", type=int, metavar="N", help="train for N steps in all")
    budget("--seconds", type=float, metavar="S", help="train for S seconds in all (default: 60)")
    add("--seed", type=int, metavar="K", help="for the weights, order and noise (default: 0)")
    add("--batch-size", type=int, metavar="B", help="items a step (default: by model)")
    add("--checkpoint-every", type=int, metavar="N", help="steps between saves (default: 500)")
    add("--size", type=int, metavar="PX", help="resize and crop pictures to this square")
    add("--model", metavar="NAME", help="unet-small, unet-large or mlp (default: by data)")
    add("--precision", metavar="P", help="auto (default), fp32, bf16 or fp16")
    add("--device", metavar="D", help=DEVICE)
    add("--config", type=Path, metavar="FILE", help="further settings, as YAML; flags override it")


def _sample(parser: Parser) -> None:
    """Draw samples from a trained model."""
    add = parser.add_argument
    add("source", metavar="RUN", help="a run's folder, or pretrained-digits")
    add("--n", type=int, help="how many (default: 100)")
    add("--out", required=True, type=Path, metavar="FILE", help=".png, .gif, .npz, or a folder")
    add("--label", type=int, metavar="C", help="one class (default: cycle through them all)")
    add("--sampler", metavar="NAME", help="ddpm (default), ddim, heun or dpmpp")
    add("--steps", type=int, metavar="N", help="denoising steps (default: 20)")
    add("--spacing", metavar="NAME", help="uniform (default), quadratic or karras")
    add("--eta", type=float, help="for ddim, the share of fresh noise, 0 (default) to 1")
    add("--variance", metavar="NAME", help="for ddpm, small (default) or large")
    add("--guidance", type=float, metavar="W", help="1 is off (default: 1.5 for labelled pictures)")
    add("--seed", type=int, metavar="K", help="which samples (default: 0)")
    add("--batch-size", type=int, metavar="B", help="samples at a time; does not change them")
    add("--device", metavar="D", help=DEVICE)
