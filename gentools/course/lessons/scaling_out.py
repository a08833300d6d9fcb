"""The exercises of `12_scaling_out`."""

import torch
from torch import Generator, Tensor

from gentools.course.exercise import Exercise
from gentools.course.inputs import between


def loss_to_backpropagate(losses: Tensor, batch_size: int, workers: int) -> Tensor:
    return losses.sum() / batch_size * workers


def steps_per_epoch(items: int, at_once: int, workers: int, passes: int) -> float:
    return items / (at_once * workers * passes)


def first_items(n: int, workers: int) -> Tensor:
    return n * torch.arange(workers) // workers


def _whole(low: int, high: int, g: Generator) -> int:
    return int(torch.randint(low, high, (), generator=g))


EXERCISES = [
    Exercise(
        loss_to_backpropagate,
        inputs=lambda g: (between(0.1, 1, g, 3), 10, 3),
        mistakes={
            "This is the worker's own mean, which is right only if all shares are equal.": (
                lambda losses, batch, workers: losses.mean()
            ),
            "This would be right if the gradients were summed, but DDP averages them.": (
                lambda losses, batch, workers: losses.sum() / batch
            ),
            "DDP already divides by the number of workers. Multiply, to undo that.": (
                lambda losses, batch, workers: losses.sum() / batch / workers
            ),
        },
        hints=[
            "In the end each item's loss must have the weight 1 / batch_size.",
            "DDP will divide by workers, so give each item workers / batch_size.",
        ],
    ),
    Exercise(
        steps_per_epoch,
        inputs=lambda g: (7 * _whole(50, 200, g) + 1, 7, _whole(2, 4, g), _whole(4, 6, g)),
        mistakes={
            "This counts passes. The optimiser steps only after the last of them.": (
                lambda n, b, workers, passes: n / (b * workers)
            ),
            "The other workers' items are part of the batch too.": (
                lambda n, b, workers, passes: n / (b * passes)
            ),
            "This rounds down, which drops items. Here a batch runs on into the next epoch.": (
                lambda n, b, workers, passes: n // (b * workers * passes)
            ),
            "This rounds up. Here a batch runs on into the next epoch, so keep the fraction.": (
                lambda n, b, workers, passes: -(-n // (b * workers * passes))
            ),
        },
        hints=[
            "How many items lie behind one step of the optimiser?",
            "All three multiply: at_once * workers * passes.",
        ],
    ),
    Exercise(
        first_items,
        inputs=lambda g: (5 * _whole(3, 60, g) + 3, 5),
        mistakes={
            "This rounds the share first, and so leaves the whole remainder to the last worker.": (
                lambda n, workers: n // workers * torch.arange(workers)
            ),
            "This rounds the share up, so the last worker runs short, or is padded.": (
                lambda n, workers: -(-n // workers) * torch.arange(workers)
            ),
            "These are not whole numbers. Round down, with //.": (
                lambda n, workers: n * torch.arange(workers) / workers
            ),
        },
        hints=[
            "The ranks are torch.arange(workers).",
            "Multiply by n first, and only then divide by workers, with //.",
        ],
    ),
]
