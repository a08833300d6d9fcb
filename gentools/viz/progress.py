"""What a run is about to do, and how far it has got, in a terminal or a notebook."""

import sys
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from statistics import median

from tqdm import tqdm

from gentools.training import Step, Training
from gentools.training.hardware import PRECISIONS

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
    with tqdm(
        total=1.0,
        initial=training.progress,
        bar_format=LAYOUT,
        mininterval=0.5,
        file=sys.stdout,
        disable=not training.team.is_main,
    ) as bar:
        checked = ""
        for step in training:
            if "validation" in step.metrics:
                checked = f", validation {step.metrics['validation']:.3f}"
            speed = step.images / step.seconds
            status = f"step {step.number:,}, loss {step.loss:.3f}{checked}, {speed:,.0f} items/s"
            bar.set_postfix_str(status, refresh=False)
            bar.n = training.progress
            bar.update(0)
            yield step
