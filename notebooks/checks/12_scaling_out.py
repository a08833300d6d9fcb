"""The checks of `12_scaling_out.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.optim import SGD

from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import in_turn, random_int, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["loss_to_backpropagate", "first_items", "steps_per_epoch"]


def _one_share(g: Generator) -> tuple[Tensor, int, int]:
    shares = (3, 10, 3), (4, 7, 2), (1, 9, 8), (5, 5, 1), (8, 32, 4), (2, 13, 5)
    count, batch_size, workers = in_turn(g, *shares)
    return (in_turn(g, 1, 20) * uniform(0.1, 1, g, count)).requires_grad_(), batch_size, workers


def _an_epoch(g: Generator) -> tuple[int, ...]:
    """The steps never come out whole, and may be fewer than one."""
    at_once, workers, passes = in_turn(g, (7, 2, 5), (16, 8, 1), (3, 1, 4))
    return at_once * in_turn(g, random_int(50, 200, g), 1) + 1, at_once, workers, passes


def _to_deal(g: Generator) -> tuple[int, int]:
    workers, left = in_turn(g, (5, 3), (2, 1), (7, 4), (1, 0), (4, 0), (11, 6))
    return workers * in_turn(g, random_int(3, 60, g), random_int(3, 60, g), 0) + left, workers


Send = Callable[[int, Tensor], Tensor]


def _round_the_ring(answer: Answer, rows: Tensor) -> tuple[Tensor, Tensor]:
    """What each worker ends with, and how many numbers it sent."""
    tensors, sent = [each.clone() for each in rows], torch.zeros(len(rows))

    def send(rank: int, piece: Tensor) -> Tensor:
        sent[rank] += piece.numel()
        return piece.clone()

    answer(tensors, send)
    return torch.stack(tensors), sent


def _sends_its_share(answer: Answer, rows: Tensor) -> bool:
    (workers, n), (_, sent) = rows.shape, _round_the_ring(answer, rows)
    return bool((sent - 2 * n * (workers - 1) / workers).abs().max() < 2)


def _job(g: Generator) -> tuple[Any, ...]:
    items, workers = in_turn(g, (7, 2), (8, 3), (5, 1), (6, 4))
    return nn.Linear(3, 2), torch.randn(items, 3, generator=g), workers


def _played(answer: Answer, network: nn.Module, batch: Tensor, workers: int) -> dict[str, Any]:
    """One worker after another, twice: first to learn what each sends, then with the sums."""
    sent: list[list[Tensor]] = [[] for _ in range(workers)]

    def work(rank: int, all_reduce: Callable[[Tensor], Any]) -> tuple[Any, ...]:
        copy, shown = deepcopy(network), []
        for weights in copy.parameters():
            weights.grad = torch.ones_like(weights)  # left by the step before

        def losses_of(network: nn.Module, items: Tensor) -> Tensor:
            shown.append(items)
            return network(items).square().sum(dim=1)

        loss = answer(
            copy, SGD(copy.parameters(), 0.1), losses_of, batch, rank, workers, all_reduce
        )
        return nn.utils.parameters_to_vector(copy.parameters()), loss, torch.cat(shown)

    def summing() -> Callable[[Tensor], Any]:
        sums = (torch.stack(each).sum(dim=0) for each in zip(*sent, strict=True))

        def all_reduce(tensor: Tensor) -> None:
            tensor.data.copy_(next(sums))

        return all_reduce

    for rank, kept in enumerate(sent):
        work(rank, lambda tensor, kept=kept: kept.append(tensor.detach().clone()))  # type: ignore[misc]
    weights, losses, shown = zip(*(work(rank, summing()) for rank in range(workers)), strict=True)
    return {
        "weights": torch.stack(weights),
        "losses": losses,
        "items": torch.cat(shown).sort(dim=0).values,
    }


def _whoever_draws(answer: Answer, n: int, seed: int) -> bool:
    shared = torch.cat([answer(0, 2, seed), answer(2, n - 2, seed)])
    return torch.equal(shared, answer(0, n, seed))


def _all_different(answer: Answer, n: int, seed: int) -> bool:
    noise = torch.cat([answer(0, n, seed), answer(n, n, seed), answer(0, n, seed + 1)])
    normal = noise.shape[1:] == (1, 28, 28) and abs(noise.std() - 1) + abs(noise.mean()) < 0.1
    return bool(normal) and len(noise.unique(dim=0)) == 3 * n


def _seen(name: str) -> Answer:
    return lambda *inputs: _played(*inputs)[name]


EXERCISES = [
    Exercise(
        solved.loss_to_backpropagate,
        inputs=_one_share,
        differentiable=True,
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
        solved.first_items,
        inputs=_to_deal,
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
    Exercise(
        solved.ring_all_reduce,
        inputs=lambda g: [torch.randn(in_turn(g, (3, 12), (2, 7), (4, 22), (1, 3)), generator=g)],
        cases=4,
        parts=[
            Part("leaves every worker with the sum", lambda *inputs: _round_the_ring(*inputs)[0]),
            Part("and has each send 2 (W - 1) pieces", _sends_its_share),
        ],
        mistakes=mutations(
            solved.ring_all_reduce,
            {
                "The second lap adds, and so counts things twice. It should copy.": (
                    "copy_",
                    "add_",
                ),
                "The second lap starts from a piece that is not finished. Which one did this "
                "worker add to last?": ("rank + 1 - turn", "rank - turn"),
                "Each worker sends the same piece at every turn. It should pass on the one that "
                "has just arrived.": ("(rank - turn)", "rank"),
            },
        ),
        hints=[
            "tensor.tensor_split(W) gives W views. Changing one with add_ or copy_ changes the "
            "tensor.",
            "Draw three workers on paper. At turn 0, worker r sends piece r. At turn 1, it sends "
            "the piece that it received at turn 0. `%` wraps the numbers round.",
            "After the first lap, worker r holds the finished piece r + 1.",
        ],
    ),
    Exercise(
        solved.parallel_step,
        inputs=_job,
        cases=4,
        parts=[
            Part("computes only its own share", _seen("items")),
            Part("takes the whole batch's step", _seen("weights"), weight=2),
            Part("returns the whole batch's loss", _seen("losses")),
        ],
        mistakes=mutations(
            solved.parallel_step,
            {
                "The step is W times too large: all_reduce sums, where DDP takes the mean.": (
                    "/= workers",
                    "/= 1",
                ),
                "Each worker takes the mean of its own items, and the shares differ in size.": (
                    "loss_to_backpropagate(losses_of(network, mine), len(batch), workers)",
                    "losses_of(network, mine).mean()",
                ),
                "The last step's gradients are still there. Clear them before backward.": (
                    "optimiser.zero_grad()",
                    "pass",
                ),
                "The gradients are W times too large. Divide them by the number of workers too.": (
                    "tensor /= workers",
                    "tensor /= workers if tensor is mean else 1",
                ),
                "It returns this worker's loss. That needs an all-reduce too.": ("[mean, ", "["),
            },
        ),
        hints=[
            "A worker's items run from its own first item to the next worker's, or to the end.",
            "Between backward and step, call all_reduce on each weights.grad, and divide it in "
            "place by the number of workers.",
            "Treat loss.detach() in the same way.",
        ],
    ),
    Exercise(
        solved.steps_per_epoch,
        inputs=_an_epoch,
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
        solved.mended_noise,
        inputs=lambda g: (in_turn(g, 5, 8), in_turn(g, 0, 3)),
        cases=2,
        parts=[
            Part("gives a sample the same noise, whoever draws it", _whoever_draws),
            Part("gives each sample and seed its own standard normal noise", _all_different),
        ],
        mistakes=mutations(
            solved.mended_noise,
            {
                "This is the colleague's fault still: `first` makes no difference.": (
                    "first, first + n",
                    "n",
                ),
                "The noise still depends on where a worker's share begins.": (
                    "seed * 10**6 + i",
                    "seed * 10**6 + 1000 * first + i",
                ),
                "Two samples have the same noise, under one seed or under two.": (" * 10**6", ""),
            },
        ),
        hints=[
            "A seed for each worker would stop the repeats, but tie the samples to the workers.",
            "Give each sample a generator of its own, seeded from `seed` and its number.",
        ],
    ),
]
