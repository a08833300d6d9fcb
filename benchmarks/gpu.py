"""How fast each preset trains on a GPU, and in how much memory, beside a plain diffusers loop."""

import argparse
from statistics import mean
from typing import Any

import torch
from diffusers import UNet2DModel
from peers import Diffusers
from torch import nn

from gentools.data import Dataset
from gentools.training import Training

SECONDS = 15  # of each row, after its first burst
ROWS = [("unet-small", 32), ("unet-medium", 32), ("unet-medium", 64), ("unet-large", 32)]
ROWS += [("unet-large", 64)]


class EagerDDPM(Diffusers):
    """The sizes of google/ddpm-cifar10-32 with labels, in bf16 where the device has it."""

    half = True

    def build(self) -> nn.Module:
        super().build()
        return UNet2DModel(
            block_out_channels=(128, 256, 256, 256),
            down_block_types=("DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
            attention_head_dim=None,
            num_class_embeds=self.any_class + 1,
        )


def noise(side: int) -> Dataset:
    """Random pixels, since speed does not depend on what the pictures show."""
    pixels = torch.randint(256, (1000, 3, side, side), dtype=torch.uint8)
    return Dataset(pixels, torch.arange(1000) % 10)


def ours(model: str, side: int, seconds: float, **options: Any) -> list[object]:
    training = Training(noise(side), model=model, steps=10**9, **options)
    burst = options.get("burst", 1)
    for step in training:
        timed = training.history[burst:]
        if timed and step.seconds - training.history[burst - 1].seconds > seconds:
            break
    pace = (timed[-1].seconds - training.history[burst - 1].seconds) / len(timed)
    s, skipped = training.settings, mean(step.skipped for step in training.history)
    way = f"compiled, in bursts of {burst}" if options.get("compile") else "eager"
    return [model, side, way, s.accumulate, f"{s.batch_size / pace:,.0f}", f"{skipped:.0%}"]


def theirs(seconds: float, device: str, batch_size: int = 128) -> list[object]:
    peer = EagerDDPM(noise(32), torch.device(device))
    steps = peer.train([seconds / 3, seconds / 3 + seconds], batch_size)
    (warm, before), (end, after) = ((seconds, peer.images) for seconds in steps)
    return ["diffusers' DDPM", 32, "eager", 1, f"{(after - before) / (end - warm):,.0f}", ""]


def show(row: list[object]) -> None:
    """With the most memory that was in use since the last row."""
    peak = f"{torch.cuda.max_memory_allocated() / 2**30:.1f}" if torch.cuda.is_initialized() else ""
    print("|", " | ".join(map(str, [*row, peak])), "|", flush=True)
    if peak:
        torch.cuda.reset_peak_memory_stats()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument_group("to try it at a tiny size").add_argument
    add("--scale", type=float, default=1, help="multiplies its times")
    add("--device", default="cuda")
    add("--batch-size", type=int, default=argparse.SUPPRESS)
    add("--compile", action=argparse.BooleanOptionalAction, default=True)
    options = vars(parser.parse_args())
    seconds, compiled = SECONDS * options.pop("scale"), options.pop("compile")

    print("| network | side | way | passes | images/s | steps skipped | GiB |")
    print("|---" * 7 + "|")
    for model, side in ROWS:
        show(ours(model, side, seconds, **options))
    show(theirs(seconds, **options))
    if compiled:
        show(ours("unet-large", 32, seconds, compile=True, burst=50, **options))


if __name__ == "__main__":
    main()
