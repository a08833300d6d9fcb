"""What a run is about to do, and how far it has got, in a terminal or a notebook."""

import sys
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import pairwise
from statistics import median
from typing import Any

from tqdm import tqdm

from gentools.training import Step, Training
from gentools.training.setup.hardware import PRECISIONS

LAYOUT = "{percentage:3.0f}% |{bar:20}| {remaining} left{postfix}"
TIMED = 6  # steps


def summary(training: Training) -> str:
    """The data, the network, and how the work is cut up."""
    s, processes = training.settings, training.team.world_size
    weights = list(training.network.parameters())
    total, frozen = (
        sum(w.numel() for w in weights),
        sum(w.numel() for w in weights if not w.requires_grad),
    )
    precision = {dtype: name for name, dtype in PRECISIONS.items()}[training.precision]
    n = len(training.data) - s.validation
    what = f"Model {s.model}" + f", objective {s.objective}" * (s.objective != "diffusion")
    lines = [
        repr(training.data),
        f"{what}: {total:,} parameters" + f", {frozen:,} of them frozen" * (frozen > 0),
        f"On {training.device} in {precision}" + f", with {processes} processes" * (processes > 1),
        f"An epoch is {n:,} items, or {n / s.batch_size:,.1f} "
        f"optimiser steps of {s.batch_size:,}"
        + f", each in {s.accumulate} passes"
        * (s.accumulate > 1),
    ]
    return "\n".join([*lines, *filter(None, [expected_time(training)])])


def expected_time(training: Training) -> str | None:
    """How long the rest of the budget will take, once a few steps have shown the pace."""
    s, history = training.settings, training.history
    if s.seconds is not None:
        left = s.seconds * (1 - training.progress)
    elif s.steps is not None and len(history) >= TIMED:
        pace = median(b.seconds - a.seconds for a, b in pairwise(history[-100:]))
        left = pace * (s.steps - len(history))
    else:
        return None
    return f"Expected time: {timedelta(seconds=round(left))} of training"


def progress_bar(training: Training) -> Iterator[Step]:
    """Iterate over `training`, showing the time left, the loss and the speed."""
    with _bar(1.0, training.progress, shown=training.team.is_main) as bar:
        checked = ""
        if training.progress == 1:
            bar.set_postfix_str(f"already finished, at step {len(training.history):,}")
        try:
            for step in training:
                if "validation" in step.metrics:
                    checked = f", validation {step.metrics['validation']:.3f}"
                speed = f"{step.images / step.seconds:,.0f} items/s"
                status = f"step {step.number:,}, loss {step.loss:.3f}{checked}, {speed}"
                bar.set_postfix_str(status, refresh=False)
                bar.n = training.progress
                bar.update(0)
                yield step
        except (KeyboardInterrupt, GeneratorExit):  # inside the loop, or in the caller's part of it
            saved = f", and saved in {training.folder}" if training.folder else ""
            bar.set_postfix_str(f"stopped at step {len(training.history):,}{saved}")
            raise


def loss_bar(losses: Iterable[float], steps: int) -> Iterator[float]:
    """The same for a loop of your own, which yields the loss of each of its `steps`."""
    with _bar(steps, 0, shown=True) as bar:
        for number, loss in enumerate(losses, start=1):
            bar.set_postfix_str(f"step {number:,}, loss {loss:.3f}", refresh=False)
            bar.update()
            yield loss


def _bar(total: float, done: float, shown: bool) -> "tqdm[Any]":
    options: dict[str, Any] = {"bar_format": LAYOUT, "mininterval": 0.5, "file": sys.stdout}
    return tqdm(total=total, initial=done, disable=not shown, **options)
