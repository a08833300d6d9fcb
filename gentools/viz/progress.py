"""A summary of a training run, and progress bars, for a terminal or a notebook."""

import sys
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import pairwise
from statistics import median
from typing import Any

from tqdm import tqdm

from gentools.training import Step, Training
from gentools.training.setup.hardware import PRECISIONS

BAR_FORMAT = "{percentage:3.0f}% |{bar:20}| {remaining} left{postfix}"

# The time of a step is estimated from the latest steps.
FEWEST_TIMED_STEPS = 6
MOST_TIMED_STEPS = 100


def summary(training: Training) -> str:
    """Return a few lines on a run's data, network, device, batches and expected time."""
    lines = [
        repr(training.data),
        _describe_network(training),
        _describe_device(training),
        _describe_epoch(training),
    ]
    time_left = expected_time(training)
    if time_left is not None:
        lines.append(time_left)
    return "\n".join(lines)


def expected_time(training: Training) -> str | None:
    """Return a line that says how long the rest of the run will take.

    With a budget in steps, the result is None until a few steps have been timed.
    """
    settings, history = training.settings, training.history
    if settings.seconds is not None:
        seconds_left = settings.seconds * (1 - training.progress)
    elif settings.steps is not None and len(history) >= FEWEST_TIMED_STEPS:
        latest = history[-MOST_TIMED_STEPS:]
        step_time = median(after.seconds - before.seconds for before, after in pairwise(latest))
        seconds_left = step_time * (settings.steps - len(history))
    else:
        return None
    return f"Expected time: {timedelta(seconds=round(seconds_left))} of training"


def progress_bar(training: Training) -> Iterator[Step]:
    """Iterate over `training`, and show the time left, the loss and the speed.

    Use it as `for step in progress_bar(training): ...`.
    """
    tuning = training.autoencoder_training()
    if tuning is not None:
        if training.team.is_main:
            print("First the autoencoder is tuned on these pictures, and then the model trains.")
        for _ in progress_bar(tuning):
            pass

    with _bar(total=1.0, done=training.progress, shown=training.team.is_main) as bar:
        if training.progress == 1:
            bar.set_postfix_str(f"already finished, at step {len(training.history):,}")
        validation = ""
        try:
            for step in training:
                if "validation" in step.metrics:
                    validation = f", validation {step.metrics['validation']:.3f}"
                speed = f"{step.images / step.seconds:,.0f} items/s"
                status = f"step {step.number:,}, loss {step.loss:.3f}{validation}, {speed}"
                bar.set_postfix_str(status, refresh=False)
                bar.n = training.progress
                bar.update(0)  # This redraws the bar, but no more often than `mininterval`.
                yield step
        except (KeyboardInterrupt, GeneratorExit):  # The second means that the caller's loop ended.
            status = f"stopped at step {len(training.history):,}"
            if training.folder:
                status += f", and saved in {training.folder}"
            bar.set_postfix_str(status)
            raise


def loss_bar(losses: Iterable[float], steps: int) -> Iterator[float]:
    """Iterate over the `losses` of your own training loop, and show a progress bar.

    `steps` is the number of losses that the loop will yield.
    """
    with _bar(total=steps, done=0, shown=True) as bar:
        for number, loss in enumerate(losses, start=1):
            bar.set_postfix_str(f"step {number:,}, loss {loss:.3f}", refresh=False)
            bar.update()
            yield loss


def _bar(total: float, done: float, shown: bool) -> "tqdm[Any]":
    return tqdm(
        total=total,
        initial=done,
        disable=not shown,
        bar_format=BAR_FORMAT,
        mininterval=0.5,
        file=sys.stdout,
    )


def _describe_network(training: Training) -> str:
    settings = training.settings
    parameters = list(training.network.parameters())
    total = sum(parameter.numel() for parameter in parameters)
    frozen = sum(parameter.numel() for parameter in parameters if not parameter.requires_grad)

    line = f"Model {settings.model}"
    if settings.objective != "diffusion":
        line += f", objective {settings.objective}"
    line += f": {total:,} parameters"
    if frozen:
        line += f", {frozen:,} of them frozen"
    if training.model.autoencoder:
        shape = training.model.network_shape
        line += f", on latents of shape {shape} from {settings.autoencoder}"
    return line


def _describe_device(training: Training) -> str:
    names = {dtype: name for name, dtype in PRECISIONS.items()}
    line = f"On {training.device} in {names[training.precision]}"
    if training.team.world_size > 1:
        line += f", with {training.team.world_size} processes"
    return line


def _describe_epoch(training: Training) -> str:
    settings = training.settings
    items = len(training.data) - settings.validation
    steps = items / settings.batch_size
    line = (
        f"An epoch is {items:,} items, or {steps:,.1f} optimiser steps of {settings.batch_size:,}"
    )
    if settings.accumulate > 1:
        line += f", each in {settings.accumulate} passes"
    return line
