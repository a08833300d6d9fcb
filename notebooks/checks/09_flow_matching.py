"""The checks of `09_flow_matching.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor, nn

from gentools.course.comparisons import SameDistribution, Threshold
from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import in_turn, random_images, small_network, stratified, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["flow_loss", "euler_step", "skip_weight"]


def _error(output: Tensor, target: Tensor) -> Tensor:
    return ((output - target) ** 2).mean()


Field = Callable[[Tensor, Tensor], Tensor]


class _Line(nn.Module):
    """It can learn only the mean velocity. It keeps what it is shown."""

    def __init__(self) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(2))
        self.seen: list[Tensor] = []

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        if t.shape != (len(x), 1):
            raise ValueError(f"t should have shape {(len(x), 1)}, but it has {(*t.shape,)}")
        self.seen.append(torch.cat([x, t, t.roll(1)], dim=1).detach())
        return self.shift.expand_as(x)


def _points(g: Generator) -> tuple[Any, ...]:
    return _Line(), torch.tensor([2.0, -1.0]) + 0.3 * torch.randn(500, 2, generator=g)


def _trained(answer: Answer, network: _Line, data: Tensor, steps: int, pair: Field) -> list[Any]:
    return [*answer(network, data, steps, pair)]


def _shown(pair: Field) -> Answer:
    def shown(answer: Answer, network: _Line, data: Tensor) -> Tensor:
        _trained(answer, network, data, 30, pair)
        return torch.cat(network.seen)

    return shown


def _travelled(answer: Answer, network: _Line, data: Tensor) -> dict[str, Tensor]:
    """Toward data so far away, each of Adam's steps is as long as its rate."""
    _trained(answer, network, data + 300, 40, lambda eps, x0: x0)
    return {"the mean rate, in thousandths": -1000 * network.shift.detach().mean() / 40}


def _yields_floats(answer: Answer, network: _Line, data: Tensor) -> dict[str, bool]:
    losses = _trained(answer, network, data, 3, lambda eps, x0: x0)
    floats = len(losses) == 3 and all(isinstance(each, float) for each in losses)
    return {"a float for each step": floats, "of the right size": bool(2.9 < losses[0] < 4.3)}


def _field(x: Tensor, t: Tensor) -> Tensor:
    if t.shape != (len(x), 1):
        raise ValueError(f"t should have shape {(len(x), 1)}, but it has {(*t.shape,)}")
    return (x + 2 * t).sin() + t * x


def _clouds(g: Generator) -> tuple[Any, ...]:
    eps, x0 = torch.randn(2, in_turn(g, 5, 8), 2, generator=g)
    far = in_turn(g, 0, 0, 8)  # where every chance would underflow
    return eps, x0 + far, in_turn(g, 0.5, 2.0, 0.8), in_turn(g, 1, 2, 3, 6, 1, 2)


EXERCISES = [
    Exercise(
        solved.flow_loss,
        inputs=lambda g: (small_network(g), *random_images(g), stratified(0.02, 0.98, g)),
        differentiable=True,
        any_device=True,
        mistakes={
            "The velocity's sign is wrong. As t grows, x moves from x0 toward eps.": (
                lambda f, x0, eps, t: _error(f(x0.lerp(eps, t)), x0 - eps)
            ),
            "This has noise at t = 0, as some papers do. Ours has data there.": (
                lambda f, x0, eps, t: solved.flow_loss(f, eps, x0, t)
            ),
            "The mixture is the wrong way round: at t = 0 it should be x0.": (
                lambda f, x0, eps, t: solved.flow_loss(f, x0, eps, 1 - t)
            ),
            "The target here is the noise alone. The velocity is eps - x0.": (
                lambda f, x0, eps, t: _error(f(x0.lerp(eps, t)), eps)
            ),
            "This sums the errors. Take their mean.": (
                lambda f, x0, eps, t: solved.flow_loss(f, x0, eps, t) * x0.numel()
            ),
        },
        hints=[
            "Make x = (1 - t) * x0 + t * eps, and differentiate it with respect to t.",
            "The target is eps - x0. Take the mean squared difference from network(x).",
        ],
    ),
    Exercise(
        solved.euler_step,
        inputs=lambda g: (
            *random_images(g),
            now := stratified(0.1, 1, g),
            now * in_turn(g, 0.3, 0, 0.9),
        ),
        mistakes={
            "This walks toward the noise. The step in time, then - now, is negative.": (
                lambda x, u, now, then: x + (now - then) * u
            ),
            "This jumps all the way to t = 0. Go only as far as `then`.": (
                lambda x, u, now, then: x - now * u
            ),
            "This is only the move. Add it to x.": lambda x, u, now, then: (then - now) * u,
        },
        hints=["Distance is velocity times time.", "The time that passes is then - now."],
    ),
    Exercise(
        solved.train_flow,
        inputs=_points,
        cases=1,
        parts=[
            Part("yields each step's loss", _yields_floats),
            Part("shows the right x and t", _shown(lambda eps, x0: x0), SameDistribution()),
            Part("uses `pair`", _shown(lambda eps, x0: x0 + 2 * eps), SameDistribution()),
            Part(
                "steps downhill, at a falling rate",
                _travelled,
                Threshold(at_least=4.7, at_most=5.4),
                2,
            ),
        ],
        mistakes=mutations(
            solved.train_flow,
            {
                "`pair` is not used.": ("pair(eps, x0)\n", "x0\n"),
                "It yields tensors. Yield loss.item().": ("loss.item()", "loss"),
                "`pair` takes the noise first.": ("pair(eps, x0)\n", "pair(x0, eps)\n"),
                "The rate never falls.": (" * (1 - step / steps)", ""),
                "The weights never move.": ("optimiser.step()", "pass"),
            },
        ),
        hints=[
            "`yield` in place of `return` makes a function that pauses after each step.",
            "flow_loss wants a network of x alone: give it `lambda x: network(x, t)`.",
            'Set the rate with optimiser.param_groups[0]["lr"] = ...',
        ],
    ),
    Exercise(
        solved.follow_flow,
        inputs=lambda g: (
            _field,
            torch.randn(in_turn(g, 3, 5), 2, generator=g),
            in_turn(g, 1, 2, 7),
        ),
        mistakes=mutations(
            solved.follow_flow,
            {
                "Time runs from 0 to 1. The noise is at 1.": ("(1, 0,", "(0, 1,"),
                "The network is told the time at the end of the step.": ("now.exp", "then.exp"),
                "There is one step too few. `steps` steps have steps + 1 ends.": (
                    "0, steps + 1",
                    "0, steps",
                ),
                "Every entry of the path is one tensor, which was changed in place.": (
                    "torch.stack(path)",
                    "torch.stack([path[-1]] * len(path))",
                ),
                "The velocity is always that of the first x.": ("network(path[-1]", "network(x"),
            },
        ),
        hints=[
            "torch.linspace(1, 0, steps + 1) gives the times, and pairwise gives each step's two.",
            "torch.full((len(x), 1), now) makes a time for each point.",
        ],
    ),
    Exercise(
        solved.mended_velocity,
        inputs=lambda g: (_field, torch.randn(4, 2, generator=g), torch.rand(4, 1, generator=g)),
        mistakes=mutations(
            solved.mended_velocity,
            {
                "This is the colleague's fault still. Differentiate x(1 - t).": (
                    "-theirs",
                    "theirs",
                ),
                "The sign is right, but their clock runs the other way too.": ("1 - t", "t"),
            },
        ),
        hints=["Their velocity points from noise to data. Which way does ours point?"],
    ),
    Exercise(
        solved.transport_plan,
        inputs=_clouds,
        mistakes=mutations(
            solved.transport_plan,
            {
                "The cost is the distance. It should be its square.": (" ** 2", ""),
                "For far points, the sum of the exponentials underflows. Use logsumexp.": (
                    "log_plan.log_softmax(dim=0)",
                    "log_plan - log_plan.exp().sum(dim=0).log()",
                ),
                "Far pairs get the most. The cost needs a minus sign.": ("-cost", "cost"),
                "Only the rows are scaled, so some data points are used far more than others.": (
                    ".log_softmax(dim=0)",
                    "",
                ),
                "Each round should end with the rows, so that they add up to 1.": (
                    "dim=0)\n        log_plan = log_plan.log_softmax(dim=1",
                    "dim=1)\n        log_plan = log_plan.log_softmax(dim=0",
                ),
            },
        ),
        hints=[
            "torch.cdist(eps, x0) gives every distance.",
            "Dividing by a sum is subtracting a logsumexp, which is what log_softmax does.",
        ],
    ),
    Exercise(
        solved.skip_weight,
        inputs=lambda g: (uniform(-4, 4, g, in_turn(g, 30, 4, 9)).exp(), stratified(0.1, 3, g)),
        mistakes={
            "This is the noise's share of the variance. With no noise the weight must be 1.": (
                lambda sigma, s: sigma**2 / (s**2 + sigma**2)
            ),
            "This uses standard deviations. It is variances that add.": (
                lambda sigma, s: s / (s + sigma)
            ),
            "This is the scale of the input, which gives it variance 1.": (
                lambda sigma, s: (s**2 + sigma**2) ** -0.5
            ),
            "This is the root of the weight.": lambda sigma, s: solved.skip_weight(sigma, s).sqrt(),
        },
        hints=[
            "The error is (1 - c) * x0 - c * sigma * eps. Write down its variance.",
            "That is (1 - c)**2 * spread**2 + c**2 * sigma**2. Set its derivative to zero.",
        ],
    ),
]
