"""The checks of `06_sampling.ipynb`: inputs, known mistakes and hints."""

import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Generator, Tensor

from gentools.course.comparisons import SameDistribution
from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import alpha_sigma, in_turn, random_images, stratified, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["best_guess", "ddpm_step", "ddim_step"]


def _near_some_points(g: Generator) -> tuple[Tensor, ...]:
    side = in_turn(g, torch.tensor([1, 1]), torch.tensor([-1, 1]))
    spread, away = in_turn(g, (0.5, 2.6), *[(2, 0)] * 5)  # once, far from them all
    points = side * uniform(0.2, spread, g, in_turn(g, 5, 2, 30, 3, 8, 1), 2)
    return side * (away + uniform(0, spread, g, 2)), points, *alpha_sigma(g, 0.35, 1.4)


def _in_mid_walk(g: Generator) -> tuple[object, ...]:
    t, before = in_turn(g, (0, 1), (1, 0.9), (2, 0.7), (0, 1), (999, 0.01), (40, 0.3))
    beta = stratified(0.005, 0.6, g)
    return *random_images(g, 3), beta, before * (1 - beta), t


def _two_levels(g: Generator) -> tuple[Tensor, ...]:
    """The last step, to no noise at all, is among them."""
    now = stratified(0.2, 1.5, g)
    then = now * in_turn(g, 0.5, 0, 0.8)
    return *random_images(g), now.cos(), now.sin(), then.cos(), then.sin()


def _average(exponent: Tensor, points: Tensor) -> Tensor:
    return exponent.softmax(0) @ points


NoiseIn = Callable[[Tensor, int], Tensor]


def _noise_in(x: Tensor, t: int) -> Tensor:
    return 0.6 * x + (x + int(t)).sin() / 2


def _walk(g: Generator) -> tuple[Any, ...]:
    times = in_turn(g, [9, 6, 2], [8], [9, 8, 5, 1, 0], [7, 0])
    return _noise_in, *random_images(g, 1), (1 - uniform(0.1, 0.3, g, 10)).cumprod(0), times


def _asked(answer: Answer, noise_in: NoiseIn, x: Tensor, *rest: Any) -> dict[str, Tensor]:
    times = []

    def spy(x: Tensor, t: int) -> Tensor:
        times.append(int(t))
        return noise_in(x, t)

    answer(spy, x[:4], *rest)
    return {"the list of times that noise_in was given": torch.tensor(times)}


def _evenly_from_noise(answer: Answer, steps: int) -> bool:
    times = [*map(operator.index, answer(steps))]  # which refuses floats, as a table would
    gaps = [a - b for a, b in pairwise(times)]
    spread = min(gaps) > 0 and max(gaps) - min(gaps) <= 1 and 0 <= times[-1] <= 2000 / steps
    return spread and times[0] == 999


CALLS = Part("asks for the noise at the right times", _asked)


NOT_CLEAN = "It stops at the last of the times. One more step goes to alpha = 1 and sigma = 0."


EXERCISES = [
    Exercise(
        solved.best_guess,
        inputs=_near_some_points,
        mistakes={
            "This measures from the points themselves. By now each has shrunk to alpha * point.": (
                lambda x, p, a, s: _average(-((x - p) ** 2).sum(1) / (2 * s**2), p)
            ),
            "This divides by the standard deviation where the variance, sigma**2, belongs.": (
                lambda x, p, a, s: _average(-((x - a * p) ** 2).sum(1) / (2 * s), p)
            ),
            "The 2 is missing: a Gaussian's exponent is -distance**2 / (2 * sigma**2).": (
                lambda x, p, a, s: _average(-((x - a * p) ** 2).sum(1) / s**2, p)
            ),
            "The minus sign is missing, so the farthest point counts most.": (
                lambda x, p, a, s: _average(((x - a * p) ** 2).sum(1) / (2 * s**2), p)
            ),
            "The chances are right, but they should average the clean points, not shrunken ones.": (
                lambda x, p, a, s: a * solved.best_guess(x, p, a, s)
            ),
            "This is the likeliest point. Under squared error, the best guess is the average.": (
                lambda x, p, a, s: p[((x - a * p) ** 2).sum(1).argmin()]
            ),
        },
        hints=[
            "Start with the squared distance from x to each of alpha * points.",
            "torch.softmax exponentiates and normalises at once. Then take chance @ points.",
        ],
    ),
    Exercise(
        solved.ddpm_step,
        inputs=_in_mid_walk,
        mistakes={
            "This adds noise on the last step too, where nothing is left to remove it.": (
                lambda x, eps, z, beta, bar, t: solved.ddpm_step(x, eps, z, beta, bar, 1)
            ),
            "The noise stops one step early. The paper's last step is t = 1, but ours is t = 0.": (
                lambda x, eps, z, beta, bar, t: solved.ddpm_step(
                    x, eps, z, beta, bar, max(t - 1, 0)
                )
            ),
            "This never adds fresh noise. Every step but the last needs it.": (
                lambda x, eps, z, beta, bar, t: solved.ddpm_step(x, eps, z, beta, bar, 0)
            ),
            "This scales z by the variance, beta. Use the standard deviation, its square root.": (
                lambda x, eps, z, beta, bar, t: solved.ddpm_step(
                    x, eps, beta.sqrt() * z, beta, bar, t
                )
            ),
            "A square root is missing: eps is divided by the root of 1 - alpha_bar.": (
                lambda x, eps, z, b, bar, t: solved.ddpm_step(
                    x, eps / (1 - bar).sqrt(), z, b, bar, t
                )
            ),
            "This divides by the root of alpha_bar. One step undoes only the root of 1 - beta.": (
                lambda x, eps, z, b, bar, t: (
                    (x - b / (1 - bar).sqrt() * eps) / bar.sqrt() + (t > 0) * b.sqrt() * z
                )
            ),
        },
        hints=[
            "Work out the mean first: the bracket, divided by sqrt(1 - beta).",
            "Return the mean if t == 0, and otherwise add sqrt(beta) * z.",
        ],
    ),
    Exercise(
        solved.ddpm_sampler,
        inputs=lambda g: (
            _noise_in,
            torch.randn(20_000, 2, generator=g),
            uniform(0.2, 0.6, g, in_turn(g, 3, 4)),
        ),
        cases=2,
        parts=[Part("draws the right samples", compare=SameDistribution(), weight=3), CALLS],
        mistakes=mutations(
            solved.ddpm_sampler,
            {
                "Time runs upward. Start at the noisiest.": ("reversed(", "("),
                "It never takes the step at t = 0.": ("range(len", "range(1, len"),
                "Every step adds the same noise. Draw it inside the loop.": (
                    "z = torch.randn_like(x)",
                    "z = z if t < len(betas) - 1 else torch.randn_like(x)",
                ),
                "There is no fresh noise.": ("randn_like", "zeros_like"),
                "ddpm_step is given 1 - beta for alpha-bar, which is the product of those.": (
                    "torch.cumprod(1 - betas, dim=0)",
                    "1 - betas",
                ),
            },
        ),
        hints=["Work out alpha-bar once. Then call ddpm_step for t = T - 1 down to 0."],
    ),
    Exercise(
        solved.ddim_step,
        inputs=_two_levels,
        mistakes={
            "The guess at x0 is still faded: after removing the noise, divide by alpha.": (
                lambda x, eps, a, s, a2, s2: a2 * (x - s * eps) + s2 * eps
            ),
            "This puts back as much noise as there was. Use sigma_next.": (
                lambda x, eps, a, s, a2, s2: solved.ddim_step(x, eps, a, s, a2, s)
            ),
            "This mixes the noisy x again. Mix the guess at x0.": (
                lambda x, eps, a, s, a2, s2: a2 * x + s2 * eps
            ),
            "This is the guess at x0, a jump all the way. Mix it with eps at the next level.": (
                lambda x, eps, a, s, a2, s2: (x - s * eps) / a
            ),
            "The two levels are swapped, so this steps toward more noise.": (
                lambda x, eps, a, s, a2, s2: solved.ddim_step(x, eps, a2, s2, a, s)
            ),
        },
        hints=[
            "First recover x0 from x and eps, at the present level.",
            "Then apply the forward formula at the next level, with the same eps.",
        ],
    ),
    Exercise(
        solved.ddim_sampler,
        inputs=_walk,
        cases=4,
        parts=[Part("lands in the right place", weight=3), CALLS],
        mistakes=mutations(
            solved.ddim_sampler,
            {
                NOT_CLEAN: ("torch.ones(1)", "alpha_bar[[times[-1]]]"),
                "The last step goes to time 0, which still has noise. Clean data has alpha = 1.": (
                    "torch.ones(1)",
                    "alpha_bar[:1]",
                ),
                "Alpha is the root of alpha-bar.": ("= levels.sqrt()", "= levels"),
                "Each step goes to t - 1. It should go to the next of the times.": (
                    "alpha[i + 1], sigma[i + 1]",
                    "(a := alpha_bar[t - 1] if t else levels[-1]).sqrt(), (1 - a).sqrt()",
                ),
            },
        ),
        hints=[
            "Look up alpha-bar at each of the times, and put a 1 on the end for clean data.",
            "Step i goes from level i to level i + 1.",
        ],
    ),
    Exercise(
        solved.heun_sampler,
        inputs=_walk,
        cases=4,
        parts=[Part("lands in the right place", weight=3), CALLS],
        mistakes=mutations(
            solved.heun_sampler,
            {
                NOT_CLEAN: ("torch.ones(1)", "alpha_bar[[times[-1]]]"),
                "The second slope is asked for at the old time.": ("times[i + 1]", "t"),
                "The second slope is asked for at the old x. Ask at the trial point.": (
                    "noise_in(trial",
                    "noise_in(x",
                ),
                "The real step starts from the trial point. Start again from x.": (
                    "            slope = (slope +",
                    "            x, slope = trial, (slope +",
                ),
                "It uses only the second slope. Average the two.": (
                    "(slope + slope_there) / 2",
                    "slope_there",
                ),
            },
        ),
        hints=[
            "Start from your ddim_sampler. The slope is the guess at the noise.",
            "Call ddim_step twice from the same x: with the first slope, and with the average.",
            "The last step has no time to ask at, so it keeps its first slope.",
        ],
    ),
    Exercise(
        solved.mended_times,
        inputs=lambda g: [in_turn(g, 3, 4, 7, 50, 30, 2)],
        parts=[
            Part("gives as many times as were asked for", lambda f, steps: len(f(steps)) == steps),
            Part("starts at pure noise, and falls evenly", _evenly_from_noise),
        ],
        mistakes={
            "These are the colleague's times still. Print them for 2 steps, and for 3.": (
                lambda steps: [*range(0, 1000, 1000 // steps)][::-1]
            ),
        },
        hints=[
            "What time does the starting noise belong to, and what time is the denoiser told?",
            "Count down from 999, in strides of 1000 / steps, and round each.",
        ],
    ),
]
