"""The checks of `08_guidance.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from typing import Any
from unittest.mock import Mock

import torch
from torch import Generator, Tensor

from gentools.course.comparisons import SameDistribution
from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import alpha_sigma, in_turn, random_images, stratified, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["drop_labels", "guided_variance", "on_arc", "inpainted_noise"]


def _labels_and_chances(g: Generator) -> tuple[Tensor, ...]:
    count, classes = in_turn(g, (200, 10), (7, 2), (50, 1000))
    chance = (torch.randperm(count, generator=g) + uniform(0, 1, g, count)) / count  # on both sides
    return torch.randperm(count, generator=g) % classes, chance, stratified(0.03, 0.95, g)


def _variances(g: Generator) -> tuple[Tensor, ...]:
    size = in_turn(g, 1, 0.02, 10)
    return size * uniform(0.2, 0.6, g), size * uniform(1.5, 3, g), stratified(0.2, 8, g)


def _half_known(g: Generator) -> tuple[Tensor, ...]:
    x, guess, known = random_images(g, 3)
    height, width = x.shape[2:]
    keep = torch.randperm(height * width, generator=g).view(height, width) % 2 == 0
    return x, guess, known * (known.abs() > 0.5), keep.expand_as(x).clone(), *alpha_sigma(g)


def _with_either_mask(
    answer: Answer, x: Tensor, guess: Tensor, known: Tensor, *rest: Tensor
) -> object:
    """The lesson leaves open whether the mask has the shape of the batch, or of one channel."""
    keep, alpha, sigma = rest
    try:
        return answer(x, guess, known, keep, alpha, sigma)
    except IndexError:
        return answer(x, guess, known, keep[0, 0], alpha, sigma)


Guess = Callable[..., Tensor]


def _guess(x: Tensor, t: int, label: Tensor) -> Tensor:
    return 0.4 * x + (label.view(-1, 1, 1, 1) + t / 300).sin()


def _guiding(g: Generator) -> tuple[Any, ...]:
    (x,) = random_images(g, 1)
    return x, torch.arange(len(x)), in_turn(g, 1.6, 0, 1, 3, 0.5, 7)


def _in_a_window(answer: Answer, x: Tensor, label: Tensor, scale: float) -> Tensor:
    guided = answer(_guess, scale, 700, 200)
    return torch.stack([guided(x, t, label) for t in (701, 700, 450, 200, 199)])


def _wastes_nothing(answer: Answer, x: Tensor, label: Tensor, scale: float) -> bool:
    spy = Mock(wraps=_guess)
    answer(spy, 1)(x, 500, label)
    answer(spy, 2, 700, 200)(x, 100, label)
    return sum(len(call.args[0]) for call in spy.call_args_list) == 2 * len(x)


def _neighbour(x: Tensor, t: int) -> Tensor:
    """Each of two pixels is guessed mostly from the other."""
    return (0.8 * x.flip(1) + 0.3 * x) * (1 - int(t) / 12)


def _hole(g: Generator) -> tuple[Any, ...]:
    known, keep = torch.tensor([2.0, -3.0]).repeat(20_000, 1), torch.tensor([True, False])
    alpha_bar = (1 - uniform(0.1, 0.3, g, 10)).cumprod(0)
    return _neighbour, known, keep, alpha_bar, in_turn(g, [8, 4, 1], [6, 3])


def _filled(repeats: int) -> Answer:
    return lambda answer, *inputs: answer(*inputs, repeats)[:, 1:]


def _times_asked(answer: Answer, guess: Guess, *rest: Any) -> Tensor:
    answer(spy := Mock(wraps=guess), *rest)
    return torch.tensor([int(call.args[1]) for call in spy.call_args_list])


EXERCISES = [
    Exercise(
        solved.drop_labels,
        inputs=_labels_and_chances,
        mistakes={
            "This keeps a share `rate` of the labels. That is the share to hide.": (
                lambda labels, chance, rate: torch.where(chance < rate, labels, -1)
            ),
            "A hidden label becomes 0, which is a real class. Use -1.": (
                lambda labels, chance, rate: labels * (chance >= rate)
            ),
            "This removes the items. Keep every one, and hide only its label.": (
                lambda labels, chance, rate: labels[chance >= rate]
            ),
        },
        hints=["Which labels go is chance < rate.", "torch.where(condition, -1, labels) picks."],
    ),
    Exercise(
        solved.guided_variance,
        inputs=_variances,
        mistakes={
            "This is one over the variance.": (lambda c, a, w: w / c + (1 - w) / a),
            "This mixes the variances. It is their reciprocals that add.": (
                lambda c, a, w: w * c + (1 - w) * a
            ),
            "This counts the scale from 0, as some papers do. Ours is off at 1.": (
                lambda c, a, w: 1 / ((1 + w) / c - w / a)
            ),
            "This is the class's density to a power. The density of all is missing.": (
                lambda c, a, w: c / w
            ),
        },
        hints=[
            "A Gaussian's logarithm is -x**2 / (2 * variance), plus terms of lower order.",
            "So the values of 1 / variance add up, with weights scale and 1 - scale.",
        ],
    ),
    Exercise(
        solved.GuidedGuess,
        inputs=_guiding,
        parts=[
            Part("guides", lambda f, x, label, scale: f(_guess, scale)(x, 500, label), weight=2),
            Part("only from time `first` to time `last`", _in_a_window),
            Part("makes no second guess that it does not need", _wastes_nothing),
        ],
        mistakes=mutations(
            solved.GuidedGuess,
            {
                "Label 0 is the digit 0. The label for any class is -1.": ("label, -1", "label, 0"),
                "The result is not clamped.": (".clamp(-1, 1)", ""),
                "This starts from the labelled guess, so it goes 1 too far.": (
                    "= plain +",
                    "= x0 +",
                ),
                "Only guided guesses are clamped. Clamp them all.": (
                    "- plain)\n        return x0.clamp(-1, 1)",
                    "- plain)\n            x0 = x0.clamp(-1, 1)\n        return x0",
                ),
                "Both ends of the window belong to it.": ("<= t <=", "< t <"),
                "Time runs down, so `first` is the larger.": (
                    "self.last <= t <= self.first",
                    "self.first <= t <= self.last",
                ),
            },
        ),
        hints=[
            "torch.full_like(label, -1) hides every label.",
            "Make the labelled guess first. Make the other only inside an `if`. Clamp last.",
        ],
    ),
    Exercise(
        solved.mended_pair,
        inputs=_guiding,
        parts=[
            Part("the guess with the label", lambda f, x, label, _: f(_guess, x, 5, label)[0]),
            Part("the guess without", lambda f, x, label, _: f(_guess, x, 5, label)[1]),
            Part(
                "from one call",
                lambda f, x, label, _: len(_times_asked(f, _guess, x, 5, label)) == 1,
            ),
        ],
        mistakes=mutations(
            solved.mended_pair,
            {
                "This is the colleague's fault still. Print the labels that `guess` is given.": (
                    "torch.cat([label, torch.full_like(label, -1)])",
                    "torch.stack([label, torch.full_like(label, -1)], dim=1).flatten()",
                ),
            },
        ),
        hints=["The pictures, the labels and the two halves must all be in the same order."],
    ),
    Exercise(
        solved.inversion_loop,
        inputs=lambda g: (_neighbour, torch.randn(3, 2, generator=g), *_hole(g)[3:]),
        mistakes=mutations(
            solved.inversion_loop,
            {
                "It walks down the times. Start from the last, and go up.": ("reversed(", "("),
                "The guess is made at the next time. x is still at this one.": (
                    "x, now",
                    "x, then",
                ),
                "Alpha is the root of alpha-bar.": ("= alpha_bar.sqrt()", "= alpha_bar"),
            },
        ),
        hints=[
            "pairwise(reversed(times)) gives each step. The noise follows from x and the guess."
        ],
    ),
    Exercise(
        solved.on_arc,
        inputs=lambda g: (
            *random_images(g),
            stratified(0.05, 0.95, g),
            in_turn(g, 1, 2.6, 0.15) * uniform(1, 1.1, g),
        ),
        mistakes={
            "This is the straight line, whose middle is too short to be noise.": (
                lambda a, b, tau, angle: (1 - tau) * a + tau * b
            ),
            "The ends are swapped: at tau = 0 the answer is a.": (
                lambda a, b, tau, angle: solved.on_arc(b, a, tau, angle)
            ),
            "The weights are not divided by sin(angle), so the ends are not a and b.": (
                lambda a, b, tau, angle: solved.on_arc(a, b, tau, angle) * angle.sin()
            ),
            "This holds only for a right angle. Use the angle given.": (
                lambda a, b, tau, angle: (
                    (tau * torch.pi / 2).cos() * a + (tau * torch.pi / 2).sin() * b
                )
            ),
        },
        hints=[
            "Each end's weight is a sine, where the straight line has 1 - tau and tau.",
            "They are sin((1 - tau) * angle) and sin(tau * angle), both over sin(angle).",
        ],
    ),
    Exercise(
        solved.inpainted_noise,
        inputs=_half_known,
        observe=_with_either_mask,
        mistakes={
            "This is the corrected picture. Go on to the noise that it implies.": (
                lambda x, guess, known, keep, a, s: torch.where(keep, known, guess)
            ),
            "The mask is the wrong way round: where `keep` is true, use `known`.": (
                lambda x, guess, known, keep, a, s: solved.inpainted_noise(
                    x, known, guess, keep, a, s
                )
            ),
            "The known pixels are never used.": (
                lambda x, guess, known, keep, a, s: (x - a * guess) / s
            ),
            "This is sigma times the noise. Divide by sigma.": (
                lambda x, guess, known, keep, a, s: x - a * torch.where(keep, known, guess)
            ),
        },
        hints=[
            "First build x0 with torch.where.",
            "Then solve x = alpha * x0 + sigma * eps for eps.",
        ],
    ),
    Exercise(
        solved.inpainting_loop,
        inputs=_hole,
        cases=2,
        parts=[
            Part("ends with the known pixels", lambda answer, *x: answer(*x, 1)[:5, 0]),
            Part("fills the hole, with no repeats", _filled(0), SameDistribution(), weight=2),
            Part("and with two", _filled(2), SameDistribution()),
            Part(
                "guesses once for each repeat, and once for each step",
                lambda *x: _times_asked(*x, 2),
            ),
        ],
        mistakes=mutations(
            solved.inpainting_loop,
            {
                "The repeats are missing.": ("range(repeats)", "range(0)"),
                "The step uses the noise of the uncorrected guess. Correct that too.": (
                    "inpainted_noise(x, x0, known, keep, alpha[i], sigma[i])",
                    "(x - alpha[i] * x0) / sigma[i]",
                ),
                "There is one repeat too few.": ("range(repeats)", "range(repeats - 1)"),
                "The repeats forget the known pixels.": (
                    "torch.where(keep, known, guess(x, t))",
                    "guess(x, t)",
                ),
                "The step mixes the network's own guess. Put the known pixels into it.": (
                    "torch.where(keep, known, x0)",
                    "x0",
                ),
            },
        ),
        hints=[
            "Start from your DDIM sampler of notebook 06, and get it working with no repeats.",
            "torch.where(keep, known, x0) is the corrected guess. Both it and the noise from "
            "inpainted_noise go into the step.",
            "A repeat stays at the same level, and uses torch.randn_like for its noise.",
        ],
    ),
]
