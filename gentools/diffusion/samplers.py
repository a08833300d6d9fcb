"""Samplers: walk `x` down a grid of times, then take one last step to clean data.

Each is a generator that yields the state after every step, so the last `x` is the sample.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from gentools._arguments import choose
from gentools.diffusion.conditions import Condition
from gentools.diffusion.denoisers import Denoiser


class State(NamedTuple):
    """Where a step arrived, and the guess at the clean data that it steered by."""

    x: Tensor
    x0: Tensor


class Level(NamedTuple):
    """A time on the grid, with its amounts of signal and noise."""

    t: Tensor
    alpha: float
    sigma: float

    @property
    def log_snr(self) -> float:
        if self.alpha == 0 or self.sigma == 0:
            return -math.inf if self.alpha == 0 else math.inf
        return 2 * math.log(self.alpha / self.sigma)


CLEAN = Level(t=torch.tensor(math.nan), alpha=1.0, sigma=0.0)  # no denoiser is ever asked here


def _steps(denoiser: Denoiser, grid: Tensor) -> Iterator[tuple[Level, Level]]:
    """Each level of the grid, paired with the cleaner one that follows it."""
    if len(grid) == 0 or (grid.diff() >= 0).any():
        raise ValueError("a grid must be strictly decreasing times; make one with schedule.grid")
    alphas, sigmas = denoiser.schedule.alpha_sigma(grid)
    return pairwise([*map(Level, grid, alphas.tolist(), sigmas.tolist()), CLEAN])


def _beta(now: Level, then: Level) -> float:
    """The variance that the forward process adds on its way from `then` up to `now`."""
    return now.sigma**2 - (now.alpha / then.alpha * then.sigma) ** 2


def _require_share(eta: float) -> None:
    if not 0 <= eta <= 1:
        raise ValueError(f"eta must be from 0 to 1, not {eta}")


@torch.no_grad()
def ddpm(
    denoiser: Denoiser,
    x: Tensor,
    grid: Tensor,
    label: Condition = None,
    *,
    variance: str = "small",
    noise: Callable[[Tensor], Tensor] = torch.randn_like,
) -> Iterator[State]:
    """Ho et al. 2020, algorithm 2, with its mean written in terms of x0 (their equation 7).

    The small variance is exact for data that is one point, and the large one for data that is
    standard normal. On a DDPM schedule they are the paper's beta-tilde and beta.
    """
    data_variance = choose("variance", variance, {"small": 0, "large": 1})
    for now, then in _steps(denoiser, grid):
        x0, _ = denoiser(x, now.t, label)
        beta = _beta(now, then)
        x = (now.alpha / then.alpha * then.sigma**2 * x + then.alpha * beta * x0) / now.sigma**2
        if then is not CLEAN:
            spread_now = now.alpha**2 * data_variance + now.sigma**2
            spread_then = then.alpha**2 * data_variance + then.sigma**2
            x = x + math.sqrt(beta * spread_then / spread_now) * noise(x)
        yield State(x, x0)


@torch.no_grad()
def ddim(
    denoiser: Denoiser,
    x: Tensor,
    grid: Tensor,
    label: Condition = None,
    *,
    eta: float = 0.0,
    noise: Callable[[Tensor], Tensor] = torch.randn_like,
) -> Iterator[State]:
    """Song et al. 2021, equation 12: split x into its parts, and mix them again with less noise.

    `eta` swaps some of the old noise for fresh noise. At 0 this is Euler's method; at 1, `ddpm`.
    """
    _require_share(eta)
    for now, then in _steps(denoiser, grid):
        x0, eps = denoiser(x, now.t, label)
        fresh = eta * math.sqrt(_beta(now, then)) * then.sigma / now.sigma
        kept = math.sqrt(max(then.sigma**2 - fresh**2, 0))  # rounding can dip below 0
        x = then.alpha * x0 + kept * eps
        if fresh > 0:
            x = x + fresh * noise(x)
        yield State(x, x0)


@torch.no_grad()
def heun(denoiser: Denoiser, x: Tensor, grid: Tensor, label: Condition = None) -> Iterator[State]:
    """Karras et al. 2022, algorithm 1: take Euler's step, look again, and average the slopes.

    The curve is `x / alpha` against `sigma / alpha`, whose slope is `eps`. The slope at the far
    end of a very long step says little about the rest of it, so a step that raises the SNR more
    than 100-fold stays Euler's. The last step is one, and so is a first step from pure noise.
    """
    for now, then in _steps(denoiser, grid):
        x0, eps = denoiser(x, now.t, label)
        x = then.alpha * x0 + then.sigma * eps
        if then.log_snr - now.log_snr <= math.log(100):
            _, eps_then = denoiser(x, then.t, label)
            length = then.sigma / then.alpha - now.sigma / now.alpha
            x = x + then.alpha * length * (eps_then - eps) / 2
        yield State(x, x0)


@torch.no_grad()
def dpmpp(
    denoiser: Denoiser,
    x: Tensor,
    grid: Tensor,
    label: Condition = None,
    *,
    eta: float = 0.0,
    noise: Callable[[Tensor], Tensor] = torch.randn_like,
) -> Iterator[State]:
    """DPM-Solver++(2M), Lu et al. 2022, algorithm 2: second order for one look a step.

    It draws a line through its last two guesses at x0, and steers by where that line will be
    halfway through this step, measured in log-SNR.

    `eta` swaps some of the old noise for fresh noise. At 1, this is their SDE solver.
    """
    _require_share(eta)
    x0_before, length_before = None, math.inf
    for now, then in _steps(denoiser, grid):
        x0, _ = denoiser(x, now.t, label)
        length = then.log_snr - now.log_snr
        aim = x0
        if x0_before is not None and then is not CLEAN:
            aim = x0 + (x0 - x0_before) * (length / 2) / length_before
        kept = math.exp(-length / 2) ** eta
        x = then.alpha * aim + then.sigma * kept * (x - now.alpha * aim) / now.sigma
        if kept < 1 and then is not CLEAN:
            x = x + then.sigma * math.sqrt(1 - kept**2) * noise(x)
        x0_before, length_before = x0, length
        yield State(x, x0)


@torch.no_grad()
def renoise(
    denoiser: Denoiser,
    x: Tensor,
    grid: Tensor,
    label: Condition = None,
    *,
    noise: Callable[[Tensor], Tensor] = torch.randn_like,
) -> Iterator[State]:
    """Keep only the guess at x0, and give it all new noise (Song et al. 2023, algorithm 1).

    That loses variety, but it also wipes out what a rough correction has left in `x`.
    """
    for now, then in _steps(denoiser, grid):
        x0, _ = denoiser(x, now.t, label)
        x = then.alpha * x0 + then.sigma * noise(x)
        yield State(x, x0)
