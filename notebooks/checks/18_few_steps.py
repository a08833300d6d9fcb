"""The checks of `18_few_steps.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor, nn

from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import in_turn, random_images, stratified, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["bend", "score_gap", "typical_gap"]


def _bend_at(path: Tensor, pace: int) -> Tensor:
    return (pace * path.diff(dim=0) - (path[-1] - path[0])).square().sum(dim=2).mean()


Network = Callable[..., Tensor]


class _Velocity(nn.Linear):
    def forward(self, x: Tensor, t: Tensor) -> Tensor:  # type: ignore[override]
        return (super().forward(x) + 2 * t).tanh() + t * x


class _Guess(nn.Conv2d):
    def forward(self, x: Tensor, t: Tensor, label: Tensor | None) -> Tensor:  # type: ignore[override]
        of_label = 0 if label is None else 0.3 * (1 + label.view(-1, 1, 1, 1))
        return (super().forward(x) * (1 + of_label) + t).tanh()


def _two_flows(g: Generator) -> tuple[Any, ...]:
    n, d = in_turn(g, (4, 2), (3, 3))
    eps, t = torch.randn(n, d, generator=g), uniform(0, 1, g, n, 1)
    return _Velocity(d, d), _Velocity(d, d), eps, t, in_turn(g, 1, 2, 5)


def _to_match(g: Generator) -> tuple[Any, ...]:
    x, eps = torch.randn(2, 3, 1, 4, 4, generator=g)
    start, t = uniform(0.1, 0.9, g, 2, 3, 1, 1, 1)
    return _Guess(1, 1, 3, padding=1).requires_grad_(False), x, start, eps, t, torch.arange(3)


def _made(answer: Answer, teacher: nn.Module) -> Any:
    return answer(teacher, lambda x0, real, fake: real - 0.7 * fake - 0.2 * x0, 1.7)


def _copies(answer: Answer, teacher: _Guess, *batch: Tensor) -> dict[str, bool]:
    made = _made(answer, teacher)
    weights = [each.weight for each in (made.student, made.critic, made.teacher)]
    return {
        "all start as the teacher": all(torch.equal(each, teacher.weight) for each in weights),
        "none shares its weights": len({id(each) for each in weights}) == 3,
        "only the teacher is frozen": [w.requires_grad for w in weights] == [True, True, False],
    }


def _after_a_while(answer: Answer, teacher: _Guess, *batch: Tensor) -> tuple[Any, Any]:
    made = _made(answer, teacher)
    made.student.weight.data, made.critic.weight.data = -teacher.weight, teacher.weight.mT + 0.2
    return made, made(*batch)


def _loss(which: int) -> Answer:
    return lambda *given: _after_a_while(*given)[1][which].detach()


def _gradients(answer: Answer, teacher: _Guess, *batch: Tensor) -> dict[str, Tensor]:
    made, losses = _after_a_while(answer, teacher, *batch)
    weights, found = {"student": made.student.weight, "critic": made.critic.weight}, {}
    for whose, loss in zip(weights, losses, strict=True):
        for name, weight in weights.items():
            (slope,) = torch.autograd.grad(loss.sum() + 0 * weight.sum(), weight, retain_graph=True)
            found[f"the gradient of the {whose}'s loss by the {name}"] = slope
    return found


def _to_sample(g: Generator) -> tuple[Any, ...]:
    times = in_turn(g, [0.7], [0.8, 0.3], [0.6, 0.5, 0.1])
    noises = torch.randn(len(times), 3, 1, 4, 4, generator=g)
    return _Guess(1, 1, 3, padding=1).requires_grad_(False), noises, times, torch.arange(3)


EXERCISES = [
    Exercise(
        solved.bend,
        inputs=lambda g: (torch.randn(in_turn(g, (4, 5, 2), (3, 3, 3), (7, 1, 2)), generator=g),),
        mistakes={
            "A step lasts only 1 / steps, so its velocity is its move times the steps.": (
                lambda path: _bend_at(path, 1)
            ),
            "A path with n rows has n - 1 steps.": lambda path: _bend_at(path, len(path)),
            "This takes the mean over the coordinates. A squared length is their sum.": (
                lambda path: solved.bend(path) / path.shape[2]
            ),
        },
        hints=[
            "path.diff(dim=0) holds each step's move.",
            "A straight walk at an even pace has the velocity path[-1] - path[0] throughout.",
        ],
    ),
    Exercise(
        solved.reflow_loss,
        inputs=_two_flows,
        differentiable=True,
        mistakes=mutations(
            solved.reflow_loss,
            {
                "The teacher walks toward the noise. Time falls, so subtract.": (
                    "x0 - teacher",
                    "x0 + teacher",
                ),
                "The teacher's clock runs from 0. The noise is at 1.": ("1 - step /", "step /"),
                "The teacher is told the student's time. Its walk has times of its own.": (
                    "torch.full_like(t, 1 - step / steps)",
                    "t",
                ),
                "The target's sign is wrong: as t grows, x moves from x0 to eps.": (
                    "(eps - x0)",
                    "(x0 - eps)",
                ),
                "Gradients reach the teacher. Its samples are data.": ("no_grad", "enable_grad"),
            },
        ),
        hints=[
            "torch.full_like(t, now) gives every point the teacher's time.",
            "After its walk, it is notebook 09's loss, with the same eps that the walk began at.",
        ],
    ),
    Exercise(
        solved.score_gap,
        inputs=lambda g: (*random_images(g), stratified(0.05, 0.95, g)),
        mistakes={
            "This is the student's score minus the teacher's. Turn it round.": (
                lambda real, fake, t: solved.score_gap(fake, real, t)
            ),
            "The noisy picture is centred on alpha * x0, and alpha is 1 - t here.": (
                lambda real, fake, t: (real - fake) / t**2
            ),
            "Divide by the noise's variance, and not by its spread.": (
                lambda real, fake, t: (1 - t) * (real - fake) / t
            ),
        },
        hints=[
            "By Tweedie's formula, a score is (alpha * guess - x) / sigma**2.",
            "Both are taken at the same x, which cancels.",
        ],
    ),
    Exercise(
        solved.typical_gap,
        inputs=random_images,
        mistakes={
            "Gaps of opposite signs cancel here. Take their sizes first.": (
                lambda x0, real: (x0 - real).mean(dim=(1, 2, 3), keepdim=True)
            ),
            "This sums the gaps. Take their mean.": (
                lambda x0, real: solved.typical_gap(x0, real) * x0[0].numel()
            ),
            "This is the root of the mean square. Take the mean of the sizes.": (
                lambda x0, real: (x0 - real).square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
            ),
        },
        hints=["mean takes several axes at once, and keepdim=True leaves them there with size 1."],
    ),
    Exercise(
        solved.DistributionMatching,
        inputs=_to_match,
        cases=2,
        parts=[
            Part("has three networks", _copies),
            Part("the student's loss", _loss(0)),
            Part("the critic's loss", _loss(1)),
            Part("each loss trains only its own network", _gradients),
        ],
        mistakes=mutations(
            solved.DistributionMatching,
            {
                "The critic's loss reaches the student, which would learn to be easy to denoise.": (
                    "(fake - x0)",
                    "(fake - made)",
                ),
                "The goal carries gradients. It should be a fixed target.": (
                    "no_grad",
                    "enable_grad",
                ),
                "The teacher is not guided.": ("self.guidance * (", "1 * ("),
                "The student is told the time t. Its input is at the time `start`.": (
                    "x, start, label)\n",
                    "x, t, label)\n",
                ),
                "The direction is not divided by the typical gap.": ("typical_gap(x0, real)", "1"),
            },
        ),
        hints=[
            "deepcopy(teacher).requires_grad_(True) makes a copy that learns.",
            "Keep two names for the student's output: as it is, and detached. Only the student's "
            "loss uses the first.",
        ],
    ),
    Exercise(
        solved.few_step_sampler,
        inputs=_to_sample,
        mistakes=mutations(
            solved.few_step_sampler,
            {
                "Every step uses the first noise again.": ("t * eps", "t * noises[0]"),
                "The guess is not faded: it should be multiplied by 1 - t.": ("(1 - t) * ", ""),
                "The first guess is noise. Start it at zeros.": ("zeros_like", "clone"),
            },
        ),
        hints=["One loop over zip(times, noises): the forward process, and then the student."],
    ),
    Exercise(
        solved.mended_direction,
        inputs=lambda g: random_images(g, 3),
        mistakes=mutations(
            solved.mended_direction,
            {
                "This is the colleague's fault still. What was the critic trained for?": (
                    "real - fake",
                    "real - x0",
                ),
                "This moves toward the student's own crowd, and away from the teacher's.": (
                    "real - fake",
                    "fake - real",
                ),
            },
        ),
        hints=["Compare it with your score_gap, leaving out the factor that depends on t."],
    ),
]
