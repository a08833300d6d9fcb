"""The checks of `05_ddpm_cifar.ipynb`: inputs, known mistakes and hints."""

from copy import deepcopy
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.nn.utils import parameters_to_vector
from torch.optim import SGD

from gentools.course.comparisons import Threshold
from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import all_learn, in_turn, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["attend", "unscale", "batch_mean"]


def _queries_keys_values(g: torch.Generator) -> list[Tensor]:
    shape, size = in_turn(g, (5, 3), (2, 8), (4, 4), (9, 2), (3, 16), (17, 1)), in_turn(g, 1, 2)
    return [(size * torch.randn(shape, generator=g)).requires_grad_() for _ in range(3)]


def _scaled_gradient(g: torch.Generator) -> tuple[Tensor, float]:
    shape, most = in_turn(g, ((8,), 1e-3), ((3, 5), 6e4), ((2, 3, 2, 2), 1))
    scale = in_turn(g, 2.0**15, 2.0**16, 1e3, 2.0**20, 8.0, 2.0**10)
    return uniform(-most, most, g, *shape).half(), scale


def _parts(g: torch.Generator) -> tuple[Tensor, Tensor]:
    sizes = in_turn(g, [9, 9, 2], [1, 30], [4], [5, 2, 8, 3, 7], [64, 64, 64, 11], [6, 6])
    means = uniform(0.1, 1, g, len(sizes)) * in_turn(g, 1, 20)
    return means, torch.tensor(sizes)


def _features(g: Generator) -> tuple[Tensor, int]:
    shape, heads = in_turn(g, ((2, 6, 3, 4), 2), ((3, 4, 2, 2), 1), ((1, 12, 1, 5), 4))
    return torch.randn(shape, generator=g), heads


def _with_our_weights(answer: Answer, x: Tensor, heads: int) -> Tensor:
    layer, g = answer(x.shape[1], heads), Generator().manual_seed(0)
    for name in "norm", "query", "key", "value", "out":
        for weights in getattr(layer, name).parameters():
            weights.data = 0.6 * torch.randn(weights.shape, generator=g)
    return layer.to(x.device)(x)


def _learns(answer: Answer, x: Tensor, heads: int) -> bool:
    return all_learn(layer := answer(x.shape[1], heads), layer(x))


def _regression(g: Generator) -> tuple[nn.Linear, Tensor, int]:
    """The last rows are the largest, so a short last part shows how it was weighted.

    Once, every number is positive, so that an overflow gives infinities and no NaN.
    """
    rows, at_once, positive = in_turn(g, (7, 3, False), (9, 8, True), (4, 4, False))
    batch = torch.randn(rows, 4, generator=g) * torch.linspace(0.3, 2, rows)[:, None]
    network = nn.Linear(4, 3)
    for each in (batch, *network.parameters()) if positive else ():
        each.data.abs_().add_(0.1)
    return network, batch, at_once


def _stepped(
    answer: Answer, start: nn.Linear, batch: Tensor, at_once: int, size: float, *scales: float
) -> dict[str, Any]:
    """A step at each scale, on a loss of this `size`, at a rate that makes up for it."""
    network, in_parts = deepcopy(start), []
    graphs: list[object] = []  # that are waiting for their backward pass

    def loss_of(part: Tensor) -> Tensor:
        out = network(part)
        in_parts.append(out.dtype == torch.float16 and len(part) <= at_once and not graphs)
        graphs.append(out.register_hook(lambda _: graphs.clear()))
        return size * out.float().square().mean()

    optimiser = SGD(network.parameters(), lr=0.01 / size, momentum=0.5)
    steps = [answer(network, optimiser, loss_of, batch, at_once, scale) for scale in scales]
    before, after = (parameters_to_vector(x.parameters()).detach() for x in (start, network))
    losses, next_scales = torch.tensor(steps, dtype=torch.float64).T
    return {"step": after - before, "loss": losses, "scales": next_scales, "parts": in_parts}


def _error(what: str, size: float, *scales: float) -> Answer:
    """As a share of the solution's value, since fp16 rounds every right answer differently."""

    def error(answer: Answer, start: nn.Linear, batch: Tensor, at_once: int) -> dict[str, Tensor]:
        mine, wanted = (
            _stepped(each, start, batch, at_once, size, *scales)[what]
            for each in (answer, solved.mixed_step)
        )
        return {
            f"the error in the {what}": ((mine - wanted).norm() / wanted.norm()).round(decimals=2)
        }

    return error


def _in_parts(answer: Answer, start: nn.Linear, batch: Tensor, at_once: int) -> bool:
    return all(calls := _stepped(answer, start, batch, at_once, 1, 8)["parts"]) and bool(calls)


def _next_scales(answer: Answer, start: nn.Linear, batch: Tensor, at_once: int) -> Tensor:
    return _stepped(answer, start, batch, at_once, 1, 8, 2.0**30)["scales"].log2()


def _unit_size(answer: Answer, h: Tensor) -> dict[str, Tensor]:
    error = (answer(h).float() - solved.mended_norm(h.float())).abs().max()
    return {"the largest error": error.round(decimals=2)}


def _keeps_the_type(answer: Answer, h: Tensor) -> bool:
    return all(answer(each).dtype == each.dtype for each in (h, h.float()))


CLOSE = Threshold(at_most=0.015)


EXERCISES = [
    Exercise(
        solved.attend,
        inputs=_queries_keys_values,
        differentiable=True,
        mistakes={
            "The scores are not scaled. Divide them by the square root of the width.": (
                lambda q, k, v: (q @ k.T).softmax(1) @ v
            ),
            "This divides by the width, which is the scores' variance. Use its square root.": (
                lambda q, k, v: (q @ k.T / q.shape[1]).softmax(1) @ v
            ),
            "This scales by the number of positions. It should be the width of q, q.shape[1].": (
                lambda q, k, v: (q @ k.T / len(q) ** 0.5).softmax(1) @ v
            ),
            "The softmax runs down the columns. Each query's own row should add up to 1.": (
                lambda q, k, v: (q @ k.T / q.shape[1] ** 0.5).softmax(0) @ v
            ),
            "Queries and keys are swapped: row i should hold query i against every key.": (
                lambda q, k, v: solved.attend(k, q, v)
            ),
            "The scores are used as they are. Turn them into shares with a softmax.": (
                lambda q, k, v: q @ k.T / q.shape[1] ** 0.5 @ v
            ),
        },
        hints=[
            "q @ k.T holds every query's match with every key.",
            "Divide that by sqrt(width), apply .softmax(dim=1), and multiply by v.",
        ],
    ),
    Exercise(
        solved.SelfAttention,
        inputs=_features,
        cases=3,
        any_device=True,
        parts=[Part("attends", _with_our_weights, weight=3), Part("uses every layer", _learns)],
        mistakes=mutations(
            solved.SelfAttention,
            {
                "The scores are divided by the root of the whole width. d is the width of one "
                "head.": ("q.shape[3]", "x.shape[1]"),
                "The softmax runs over the queries. Each query's shares should add up to 1.": (
                    "dim=3",
                    "dim=2",
                ),
                "The input is not added back.": ("return x + ", "return "),
                "Reshaping cannot swap two axes, and scrambles them. Transpose positions and "
                "channels back first.": (".transpose(1, 2).reshape", ".reshape"),
                "The heads are joined while they still come before the positions. Transpose "
                "first.": (".transpose(1, 2).flatten(2)\n", ".reshape(positions.shape)\n"),
                "There is only one head.": ("= heads", "= 1"),
            },
        ),
        hints=[
            "Follow the shapes: (n, width, rows, columns), then (n, positions, width), then "
            "(n, heads, positions, d), and back.",
            "To split or join neighbouring axes, reshape. To change their order, transpose.",
            "`@` multiplies the last two axes, and repeats that over all the others.",
        ],
    ),
    Exercise(
        solved.unscale,
        inputs=_scaled_gradient,
        mistakes={
            "This divides while still in fp16, so small gradients underflow after all.": (
                lambda gradient, scale: gradient / scale
            ),
            "This scales the gradient up a second time. Divide by the scale.": (
                lambda gradient, scale: gradient.float() * scale
            ),
            "The gradient is still `scale` times too large.": lambda gradient, scale: gradient,
        },
        hints=[
            "Scaling the loss scaled every gradient by the same factor.",
            "The order matters: convert with .float(), and only then divide.",
        ],
    ),
    Exercise(
        solved.mended_norm,
        inputs=lambda g: [(in_turn(g, 1, 900, 9000) * torch.randn(2, 3, 4, 4, generator=g)).half()],
        cases=3,
        parts=[
            Part("gives the same result, however large h is", _unit_size, CLOSE, weight=2),
            Part("returns the type that it was given", _keeps_the_type),
        ],
        mistakes=mutations(
            solved.mended_norm,
            {
                "This is the colleague's fault still. Print `size`.": ("h.float()", "h"),
                "The numbers are right. Now give them back in h's type.": (".to(h.dtype)", ""),
            },
        ),
        hints=["What is 300 squared, and what is the largest fp16?", "Measure the size in fp32."],
    ),
    Exercise(
        solved.batch_mean,
        inputs=_parts,
        mistakes={
            "A mean of means counts each item of a small part more. Weight each by its size.": (
                lambda means, sizes: means.mean()
            ),
            "This adds up the means, so the gradient grows with the number of parts.": (
                lambda means, sizes: means.sum()
            ),
            "This is the total loss. Divide it by the number of items.": (
                lambda means, sizes: (means * sizes).sum()
            ),
            "This divides by the number of parts. Divide by the number of items.": (
                lambda means, sizes: (means * sizes).mean()
            ),
        },
        hints=[
            "A part's mean times its size is its total loss.",
            "Add up those totals, and divide by sizes.sum().",
        ],
    ),
    Exercise(
        solved.mixed_step,
        inputs=_regression,
        cases=3,
        parts=[
            Part("runs forward in fp16, and backward, a part at a time", _in_parts),
            Part("takes the whole batch's step", _error("step", 1, 8, 8), CLOSE),
            Part("does so for tiny gradients too", _error("step", 1e-8, 2.0**28), CLOSE),
            Part("returns the mean loss", _error("loss", 1, 8), CLOSE),
            Part("halves the scale after an overflow, and else keeps it", _next_scales),
            Part("skips that step, and recovers", _error("step", 1, 8, 2.0**30, 8), CLOSE),
        ],
        mistakes=mutations(
            solved.mixed_step,
            {
                "Each part counts in full. Weight it by its share of the batch.": (
                    " * len(part) / len(batch)",
                    "",
                ),
                "This is a mean of means, and the last part may be shorter.": (
                    "len(part) / len(batch)",
                    "1 / len(batch.split(at_once))",
                ),
                "The gradients are still scaled when the optimiser steps.": (
                    "unscale(gradient, scale)",
                    "gradient",
                ),
                "The last step's gradients are never cleared.": ("optimiser.zero_grad()", "pass"),
            },
        ),
        hints=[
            "batch.split(at_once) gives the parts. Clear the gradients once, before the loop.",
            "Only loss_of(part) goes inside the autocast block. Call backward on the loss, times "
            "the scale, times the part's share of the batch.",
            "After the loop, test every weights.grad with .isfinite().all(). If one fails, return "
            "at once. Otherwise unscale each in place, and step.",
        ],
    ),
]
