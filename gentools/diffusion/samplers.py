"""Samplers: each denoises `x` along a grid of decreasing times, and then steps to clean data.

A sampler is a generator that yields the state after every step, so its last `x` is the sample.
Its keyword arguments are its options. To add a sampler, write its function and give it a row in
`SAMPLERS`, at the end of this file.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gentools.diffusion.conditions import Condition
from gentools.diffusion.denoisers import Denoiser


class State(NamedTuple):
    """The result of one sampling step: the new `x`, and the prediction `x0` that the step used."""

    x: Tensor
    x0: Tensor


class Level(NamedTuple):
    """A noise level: a time on the grid, with its signal scale and its noise scale."""

    t: Tensor
    alpha: float
    sigma: float

    @property
    def log_snr(self) -> float:
        """The logarithm of the signal-to-noise ratio, (alpha / sigma)**2."""
        if self.alpha == 0:
            return -math.inf
        if self.sigma == 0:
            return math.inf
        return 2 * math.log(self.alpha / self.sigma)


# The level of clean data. It needs no time, because the denoiser is never called there.
CLEAN = Level(t=torch.tensor(math.nan), alpha=1.0, sigma=0.0)


def _steps(denoiser: Denoiser, grid: Tensor) -> Iterator[tuple[Level, Level]]:
    """Return the two levels of each step: the current one, and the less noisy one after it."""
    if len(grid) == 0 or (grid.diff() >= 0).any():
        raise ValueError("a grid must be strictly decreasing times; make one with schedule.grid")
    alphas, sigmas = denoiser.schedule.alpha_sigma(grid)
    levels = map(Level, grid, alphas.tolist(), sigmas.tolist())
    return pairwise([*levels, CLEAN])


def _beta(now: Level, to: Level) -> float:
    """Return the variance that the forward process adds between the levels `to` and `now`."""
    return now.sigma**2 - (now.alpha / to.alpha * to.sigma) ** 2


def _check_eta(eta: float) -> None:
    if not 0 <= eta <= 1:
        raise ValueError(f"eta must be from 0 to 1, not {eta}")


@torch.no_grad()
def ddpm(
    denoiser: Denoiser,
    x: Tensor,
    grid: Tensor,
    label: Condition = None,
    *,
    variance: str | None = None,
    noise: Callable[[Tensor], Tensor] = torch.randn_like,
) -> Iterator[State]:
    """Ancestral sampling (Ho et al. 2020, algorithm 2), with the mean from their equation 7.

    `variance` chooses the variance of the noise that each step adds:

    - "small" is the paper's beta-tilde. It is exact if the data is a single point.
    - "large" is the paper's beta. It is exact if the data is standard normal.
    - "learned" lies between those two (Nichol and Dhariwal 2021, equation 15). It needs a
      denoiser with a method `predict_variance(x, t, label)`, which returns the paper's v.

    The default is "learned" if the denoiser has that method, and "small" if it does not.
    """
    predict_variance: Any = getattr(denoiser, "predict_variance", None)
    if variance is None:
        variance = "learned" if predict_variance else "small"
    if variance not in ("small", "large", "learned"):
        raise ValueError(f"unknown variance {variance!r}; choose from small, large, learned")
    if variance == "learned" and not predict_variance:
        raise ValueError("this model has no learned variance; choose small or large")

    for now, to in _steps(denoiser, grid):
        x0, _ = denoiser(x, now.t, label)
        beta = _beta(now, to)
        mean = (now.alpha / to.alpha * to.sigma**2 * x + to.alpha * beta * x0) / now.sigma**2

        small = beta * to.sigma**2 / now.sigma**2
        large = beta * (to.alpha**2 + to.sigma**2) / (now.alpha**2 + now.sigma**2)
        if to is CLEAN:
            x = mean
        elif variance == "learned":
            v = predict_variance(x, now.t, label)
            log_variance = v * math.log(large) + (1 - v) * math.log(small)
            x = mean + (log_variance / 2).exp() * noise(mean)
        else:
            std = math.sqrt(small if variance == "small" else large)
            x = mean + std * noise(mean)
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
    """DDIM (Song et al. 2021, equation 12): predict x0 and eps, and mix them with less noise.

    `eta` replaces part of the predicted noise with new noise. At 0 the sampler is deterministic,
    and is Euler's method. At 1 it is the same as `ddpm`.
    """
    _check_eta(eta)
    for now, to in _steps(denoiser, grid):
        x0, eps = denoiser(x, now.t, label)
        # The variances of the new noise and of the predicted noise add up to `to.sigma**2`.
        new_std = eta * math.sqrt(_beta(now, to)) * to.sigma / now.sigma
        kept_std = math.sqrt(max(to.sigma**2 - new_std**2, 0))  # Rounding can go below 0.
        x = to.alpha * x0 + kept_std * eps
        if new_std > 0:
            x = x + new_std * noise(x)
        yield State(x, x0)


@torch.no_grad()
def heun(denoiser: Denoiser, x: Tensor, grid: Tensor, label: Condition = None) -> Iterator[State]:
    """Heun's second-order method (Karras et al. 2022, algorithm 1), with two calls in each step.

    The ODE is d(x / alpha) / d(sigma / alpha) = eps. Each step takes an Euler step, predicts eps
    again at its end, and corrects the result with the average of the two derivatives.

    The derivative at the end of a very long step is a poor estimate for the rest of it. So a step
    that raises the SNR by a factor of more than 100 is not corrected. That includes the last
    step, and a first step from pure noise.
    """
    for now, to in _steps(denoiser, grid):
        x0, eps = denoiser(x, now.t, label)
        x = to.alpha * x0 + to.sigma * eps
        if to.log_snr - now.log_snr <= math.log(100):
            _, eps_at_end = denoiser(x, to.t, label)
            step_size = to.sigma / to.alpha - now.sigma / now.alpha
            x = x + to.alpha * step_size * (eps_at_end - eps) / 2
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
    """DPM-Solver++(2M) (Lu et al. 2022, algorithm 2): second order, with one call in each step.

    It extrapolates its last two predictions of x0 linearly in log-SNR, to the middle of the
    current step, and uses the result in place of x0.

    `eta` replaces part of the predicted noise with new noise. At 0 the sampler solves the ODE,
    and at 1 it is the paper's SDE solver.
    """
    _check_eta(eta)
    previous_x0, previous_step_size = None, math.inf
    for now, to in _steps(denoiser, grid):
        x0, _ = denoiser(x, now.t, label)
        step_size = to.log_snr - now.log_snr
        if previous_x0 is None or to is CLEAN:
            midpoint_x0 = x0
        else:
            midpoint_x0 = x0 + (x0 - previous_x0) * (step_size / 2) / previous_step_size

        kept = math.exp(-step_size / 2) ** eta  # the factor on the predicted noise
        x = to.alpha * midpoint_x0 + to.sigma * kept * (x - now.alpha * midpoint_x0) / now.sigma
        if kept < 1 and to is not CLEAN:
            x = x + to.sigma * math.sqrt(1 - kept**2) * noise(x)
        previous_x0, previous_step_size = x0, step_size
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
    """Predict x0, and add entirely new noise to it (Song et al. 2023, algorithm 1).

    This is how consistency models sample. With a diffusion model it reduces diversity, but it
    also removes the artefacts that an approximate correction, such as `Measured`, leaves in `x`.
    """
    for now, to in _steps(denoiser, grid):
        x0, _ = denoiser(x, now.t, label)
        x = to.alpha * x0 + to.sigma * noise(x)
        yield State(x, x0)


# A sampler is called as `sampler(denoiser, x, grid, label, **options)`.
Sampler = Callable[..., Any]

SAMPLERS: dict[str, Sampler] = {
    "ddpm": ddpm,
    "ddim": ddim,
    "heun": heun,
    "dpmpp": dpmpp,
    "renoise": renoise,
}
