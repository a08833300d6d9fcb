"""The flags that say how a model samples."""

from argparse import ArgumentParser

from gentools.cli.parser import DEVICE_HELP, user_path


def add_sampling_flags(parser: ArgumentParser, default_n: int) -> None:
    add = parser.add_argument_group("drawing samples").add_argument
    add("--n", type=int, help=f"how many (default: {default_n})")
    add("--label", metavar="C", help="one class, by name or number (default: cycle through all)")
    add(
        "--prompt", action="append", metavar="TEXT", help="what to draw; several are cycled through"
    )
    add("--negative-prompt", action="append", metavar="TEXT", help="what to guide away from")
    add("--start", metavar="PICTURES", help="edit this picture, or those of a SOURCE")
    add("--strength", type=float, metavar="U", help="of the edit, from 0 to 1 (default: 0.6)")
    add("--lora-scale", type=float, metavar="W", help="of a run's LoRA; 0 is its base (default: 1)")
    add("--sampler", metavar="NAME", help="ddpm, ddim, heun, dpmpp or renoise (default: by model)")
    add("--steps", type=int, metavar="N", help="denoising steps (default: by model)")
    add("--spacing", metavar="NAME", help="uniform (default), quadratic or karras")
    add("--eta", type=float, help="for ddim and dpmpp, the share of fresh noise, 0 to 1")
    add("--variance", metavar="NAME", help="for ddpm, small (default) or large")
    add("--guidance", type=float, metavar="W", help="1 is off (default: 1.5 to 2.5, by model)")
    add("--against", metavar="C", help="guide away from this class (default: from any class)")
    add("--interval", type=float, nargs=2, metavar="U", help="guide between these shares of noise")
    add("--tokens", type=int, metavar="K", help="how many ordered tokens to draw (default: half)")
    add("--order", metavar="NAME", help="to unmask in: random (default), confidence, left-to-right")
    add("--seed", type=int, metavar="K", help="which samples (default: 0)")
    add("--batch-size", type=int, metavar="B", help="samples at a time; does not change them")
    add("--device", metavar="D", help=DEVICE_HELP)
    add(
        "--config", type=user_path, metavar="FILE", help="the file that names the parts of your own"
    )
