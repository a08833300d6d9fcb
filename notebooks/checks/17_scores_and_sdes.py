"""The checks of `17_scores_and_sdes.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor, nn

from gentools.course.exercise import Exercise
from gentools.course.inputs import in_turn, random_images, stratified, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["score_from_clean", "matching_loss", "langevin_step"]

Score = Callable[[Tensor, Tensor], Tensor]


class _Score(nn.Linear):
    def forward(self, x: Tensor, sigma: Tensor) -> Tensor:  # type: ignore[override]
        return (super().forward(x) + sigma).tanh()


def _noisy_points(g: Generator) -> tuple[nn.Module | Tensor, ...]:
    n, d = in_turn(g, (4, 2), (3, 5), (1, 3))
    return _Score(d, d), *torch.randn(2, n, d, generator=g), uniform(0.1, 3, g, n, 1)


def _error(output: Tensor, target: Tensor) -> Tensor:
    return ((output - target) ** 2).mean()


def _field(x: Tensor, sigma: Tensor) -> Tensor:
    """Each item's depends on that item alone, and each coordinate's on the others."""
    return (x + 2 * x.roll(1, -1) + sigma).sin() - x / (1 + sigma)


def _spread(x: Tensor, time: Tensor) -> Tensor:
    return 0.5 + time * x.cos()


def _levels(g: Generator) -> Tensor:
    return uniform(0.1, 0.5, g, in_turn(g, 2, 3, 5)).cumsum(dim=0)


def _walk(g: Generator, times: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x = torch.randn(in_turn(g, (4, 2), (2, 1, 3, 3)), generator=g)
    return x, times, torch.randn(len(times) - 1, *x.shape, generator=g)


def _either_way(g: Generator) -> tuple[Any, ...]:
    return _field, _spread, *_walk(g, _levels(g).sort(descending=in_turn(g, True, False)).values)


def _downward(g: Generator) -> tuple[Any, ...]:
    x, sigmas, noises = _walk(g, _levels(g).flip(0))
    return _field, x, sigmas, in_turn(g, 0.0, 1.0, 0.5, 2.0, 0.3, 1.0), noises


def _annealing(g: Generator) -> tuple[Any, ...]:
    sigmas, x = _levels(g).flip(0), torch.randn(4, 2, generator=g)
    noises = torch.randn(len(sigmas), in_turn(g, 3, 1), 4, 2, generator=g)
    return _field, x, sigmas, in_turn(g, 0.1, 0.3), noises


EXERCISES = [
    Exercise(
        solved.score_from_clean,
        inputs=lambda g: (*random_images(g), stratified(0.05, 4, g)),
        mistakes={
            "This points away from the clean guess. A score points uphill, toward the data.": (
                lambda x, clean, sigma: (x - clean) / sigma**2
            ),
            "This is minus the noise. Divide by sigma once more.": (
                lambda x, clean, sigma: (clean - x) / sigma
            ),
            "The direction is right. Its length is that over the noise's variance.": (
                lambda x, clean, sigma: clean - x
            ),
        },
        hints=[
            "Differentiate the logarithm of one Gaussian, -(x - x0)**2 / (2 * sigma**2), by x.",
            "That is linear in x0, so its average is the same thing with `clean` in place of x0.",
        ],
    ),
    Exercise(
        solved.matching_loss,
        inputs=_noisy_points,
        differentiable=True,
        any_device=True,
        mistakes={
            "The target has the wrong sign: the score points against the noise.": (
                lambda f, x0, eps, sigma: _error(sigma * f(x0 + sigma * eps, sigma), eps)
            ),
            "The target is right, but each error is yet to be multiplied by sigma.": (
                lambda f, x0, eps, sigma: _error(f(x0 + sigma * eps, sigma), -eps / sigma)
            ),
            "This teaches the network minus the noise. The score is that over sigma.": (
                lambda f, x0, eps, sigma: _error(f(x0 + sigma * eps, sigma), -eps)
            ),
            "The network is shown the clean points. Give it the noisy ones.": (
                lambda f, x0, eps, sigma: _error(sigma * f(x0, sigma), -eps)
            ),
            "This sums over each point's coordinates. Take the mean of all the numbers.": (
                lambda f, x0, eps, sigma: solved.matching_loss(f, x0, eps, sigma) * x0.shape[1]
            ),
        },
        hints=[
            "Put x = x0 + sigma * eps into the target, (x0 - x) / sigma**2.",
            "Multiply both the network's score and its target by sigma, before you square.",
        ],
    ),
    Exercise(
        solved.langevin_step,
        inputs=lambda g: (*random_images(g), stratified(0.01, 0.7, g), *random_images(g, 1)),
        mistakes={
            "The noise's variance should be twice the step's size, and here it is once.": (
                lambda x, s, size, eps: x + size * s + size**0.5 * eps
            ),
            "2 * size is the noise's variance. Multiply eps by the root of that.": (
                lambda x, s, size, eps: x + size * s + 2 * size * eps
            ),
            "This walks downhill. The score points to where the density is higher.": (
                lambda x, s, size, eps: solved.langevin_step(x, -s, size, eps)
            ),
            "Some papers write it so, with half our step. Here x moves by all of size * slope.": (
                lambda x, s, size, eps: solved.langevin_step(x, s, size / 2, eps)
            ),
        },
        hints=["It is gradient ascent, plus noise.", "Variance 2 * size: what is the spread?"],
    ),
    Exercise(
        solved.annealed_langevin,
        inputs=_annealing,
        mistakes=mutations(
            solved.annealed_langevin,
            {
                "The step's size is the same at every level.": ("rate * sigma**2", "rate"),
                "The size goes with sigma. It should go with the variance.": ("sigma**2", "sigma"),
                "The score is always that of the last level.": ("(x, sigma)", "(x, sigmas[-1])"),
                "It takes only one step at each level.": ("in draws", "in draws[:1]"),
            },
        ),
        hints=["Two loops: over the levels, and over the draws of noise for one level."],
    ),
    Exercise(
        solved.euler_maruyama,
        inputs=_either_way,
        mistakes=mutations(
            solved.euler_maruyama,
            {
                "The kick goes with the step's length. It is its variance that does.": (
                    " ** 0.5",
                    "",
                ),
                "When time falls, the step is negative and has no root. Take its length.": (
                    "abs(then",
                    "(then",
                ),
                "When time falls, the drift must be multiplied by a negative step.": (
                    "now) * (then",
                    "now) * abs(then",
                ),
                "The drift is asked at the end of the step, and not at its start.": (
                    "drift(x, now)",
                    "drift(x, then)",
                ),
                "The spread is asked after x has drifted. Ask both at the start of the step.": (
                    "spread(x, now)",
                    "spread(x + drift(x, now) * (then - now), now)",
                ),
            },
        ),
        hints=[
            "pairwise(times) gives each step's two ends, and zip joins the noises to them.",
            "Over a time h, Brownian motion moves by abs(h) ** 0.5 * eps.",
        ],
    ),
    Exercise(
        solved.reverse_sde,
        inputs=_downward,
        mistakes=mutations(
            solved.reverse_sde,
            {
                "The drift's sign is wrong. Each step in sigma is negative already.": (
                    "-(1 +",
                    "(1 +",
                ),
                "Noise is added, but the drift is the ODE's, so nothing takes it out again.": (
                    "(1 + eta**2)",
                    "1",
                ),
                "The noise's variance goes with eta**2, and so must the added drift.": (
                    "eta**2",
                    "eta",
                ),
                "The spread is missing a factor: its square is 2 * sigma * eta**2.": (
                    "(2 * sigma)",
                    "sigma",
                ),
            },
        ),
        hints=[
            "Write drift(x, sigma) and spread(x, sigma), and hand both to your euler_maruyama.",
            "The ODE's drift is -sigma * score. Langevin's, with h = eta**2 * sigma * |d sigma|, "
            "points the same way.",
        ],
    ),
    Exercise(
        solved.ode_log_density,
        inputs=lambda g: (_field, torch.randn(4, in_turn(g, 2, 3), generator=g), _levels(g)),
        mistakes=mutations(
            solved.ode_log_density,
            {
                "The divergence has the wrong sign. Where points spread out on their way up, "
                "the density was higher below.": ("at_top + gained", "at_top - gained"),
                "The divergence is left out.": ("at_top + gained", "at_top"),
                "This sums the whole Jacobian. The divergence is only its diagonal.": (
                    "row[:, i]",
                    "row.sum(dim=1)",
                ),
                "The Gaussian at the top has the variance sigmas[-1]**2, and not 1.": (
                    "sigmas[-1] ** 2",
                    "torch.ones(())",
                ),
                "The points never move.": ("x + velocity * (then - now)", "x"),
                "The velocity's sign is wrong.": ("-now * score", "now * score"),
            },
        ),
        hints=[
            "Points do not affect each other, so torch.autograd.grad(velocity[:, i].sum(), x) "
            "holds row i of every point's Jacobian. Pass retain_graph=True.",
            "Begin each step with x = x.detach().requires_grad_().",
            "torch.distributions.Normal(0, sigmas[-1]).log_prob(x) needs a sum over coordinates.",
        ],
    ),
    Exercise(
        solved.mended_clean,
        inputs=lambda g: (_field, *random_images(g, 1), stratified(0.1, 5, g)),
        mistakes=mutations(
            solved.mended_clean,
            {
                "This is the colleague's fault still. How large was x when the model trained?": (
                    " / (1 + sigma**2) ** 0.5",
                    "",
                ),
                "That is alpha**2. The picture is multiplied by alpha.": (" ** 0.5", ""),
                "Scale only what goes in. The model's guess is of x0 itself.": (
                    "0.5, sigma)",
                    "0.5, sigma) * (1 + sigma**2) ** 0.5",
                ),
            },
        ),
        hints=["The model was shown alpha * (x0 + sigma * eps). Which alpha gives variance 1?"],
    ),
]
