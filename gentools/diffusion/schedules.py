"""Schedules: the `alpha` and `sigma` of `x = alpha * x0 + sigma * eps`, at every time `t`.

Times and coefficients are tiny, so they stay on the CPU in double precision until `per_item`
hands them to a batch.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gentools._arguments import choose, require_count
from gentools._devices import send
from gentools.diffusion import betas

DOUBLES: dict[str, Any] = {"dtype": torch.float64, "device": "cpu"}  # whatever the default device
SIGMA_DATA = 0.5  # the standard deviation of typical pictures in [-1, 1]
SIGMA_MIN, SIGMA_MAX = 0.002, 80.0  # the noise levels that matter for them (Karras et al. 2022)


def per_item(values: Tensor, x: Tensor) -> Tensor:
    """Shape one number, or one number per item, so that it multiplies the batch `x`."""
    return send(values.to(x.dtype), x.device).reshape(-1, *[1] * (x.ndim - 1))


class Schedule(ABC):
    """A path from data to noise. If its time runs from 0 to 1, it needs only `alpha_sigma`."""

    @abstractmethod
    def alpha_sigma(self, t: Tensor) -> tuple[Tensor, Tensor]:
        """The amounts of signal and of noise at time `t`."""

    def network_time(self, t: Tensor) -> Tensor:
        """What a network is told about `t`, on the scale of DDPM's times."""
        return 1000 * _precise(t)

    def _time_at_fraction(self, u: Tensor) -> Tensor:
        """The time a fraction `u` of the way from data (0) to noise (1)."""
        return u

    def time_at_ratio(self, ratio: Tensor) -> Tensor:
        """The time at which `sigma / alpha` is `ratio`, found by bisection."""
        u = torch.full_like(ratio, 0.5)
        for halvings in range(2, 50):
            alpha, sigma = self.alpha_sigma(self._time_at_fraction(u))
            u = u + (ratio * alpha - sigma).sign() / 2**halvings
        return self._time_at_fraction(u)

    def add_noise(self, x0: Tensor, eps: Tensor, t: Tensor) -> Tensor:
        """The forward process, in one jump to time `t`."""
        alpha, sigma = self.alpha_sigma(t)
        return per_item(alpha, x0) * x0 + per_item(sigma, x0) * eps

    def draw_times(self, n: int, distribution: str = "uniform", shift: float = 0) -> Tensor:
        """Random times to train at. Logit-normal ones favour the middle, where shapes form.

        A positive `shift` moves them toward noise, and a negative one toward data.
        """
        u = choose("time distribution", distribution, TIMES)(n)
        return self._time_at_fraction((u.logit() + shift).sigmoid() if shift else u)

    def grid(self, steps: int, spacing: str = "uniform") -> Tensor:
        """The times that a sampler visits: strictly decreasing, starting at the noisiest."""
        require_count("steps", steps)
        u = torch.arange(steps, 0, -1, **DOUBLES) / steps
        spacings: dict[str, Callable[[], Tensor]] = {
            "uniform": lambda: self._time_at_fraction(u),
            "quadratic": lambda: self._time_at_fraction(u**2),
            "karras": lambda: self._karras_grid(steps),
        }
        return choose("spacing", spacing, spacings)()

    def _karras_grid(self, steps: int) -> Tensor:
        """Karras et al. 2022, equation 5: even steps in the seventh root of sigma / alpha."""
        ends = self._time_at_fraction(torch.tensor([1.0, 0.0], **DOUBLES))
        alpha, sigma = self.alpha_sigma(ends)
        high, low = (sigma / alpha).clamp(SIGMA_MIN, SIGMA_MAX) ** (1 / 7)
        t = self.time_at_ratio(torch.linspace(high, low, steps, **DOUBLES) ** 7)
        t[0] = ends[0]
        return t


class DDPMSchedule(Schedule):
    """Whole-number times 0 to T-1, with `alpha**2 + sigma**2 = 1` (Ho et al. 2020).

    The paper counts from 1, and its alpha-bar is our `alpha**2`.
    """

    def __init__(self, betas: Tensor) -> None:
        betas = torch.as_tensor(betas, **DOUBLES)
        if betas.ndim != 1 or len(betas) == 0 or not ((betas > 0) & (betas <= 1)).all():
            raise ValueError("betas must be a list of numbers above 0 and at most 1")
        self.betas = betas
        self.alpha_bar = torch.cumprod(1 - betas, dim=0)
        if (self.alpha_bar[:-1] == 0).any():
            raise ValueError("these betas erase the signal before the last step; use smaller ones")
        if self.alpha_bar[-1] > 0.01:
            warnings.warn(
                f"the last alpha-bar is {self.alpha_bar[-1]:.2f}, so this schedule never reaches "
                "the pure noise that sampling starts from; use larger betas or more of them",
                stacklevel=2,
            )

    def alpha_sigma(self, t: Tensor) -> tuple[Tensor, Tensor]:
        t = torch.as_tensor(t, device="cpu")
        if ((t < 0) | (t >= len(self.betas)) | (t != t.long())).any():
            raise ValueError(f"t must be a whole number from 0 to {len(self.betas) - 1}")
        alpha_bar = self.alpha_bar[t.long()]
        return alpha_bar.sqrt(), (1 - alpha_bar).sqrt()

    def network_time(self, t: Tensor) -> Tensor:
        return _precise(t)

    def _time_at_fraction(self, u: Tensor) -> Tensor:
        # Without the 1e-9, a product that should be 900 but is 900.0000000000001 would round up.
        return (torch.ceil(u * len(self.betas) - 1e-9).long() - 1).clamp(min=0)

    def time_at_ratio(self, ratio: Tensor) -> Tensor:
        ratios = (1 / self.alpha_bar - 1).sqrt()
        return (ratio.log()[:, None] - ratios.log()).abs().argmin(dim=1)

    def grid(self, steps: int, spacing: str = "uniform") -> Tensor:
        require_count("steps", steps, most=len(self.betas))
        t = super().grid(steps, spacing)
        # Rounding can land two steps on one time. `t + i` never rising means `t` always falling.
        i = torch.arange(steps, device="cpu")
        return (t + i).cummin(dim=0).values.clamp(min=steps - 1) - i


class EDMSchedule(Schedule):
    """The signal is never scaled, and time is the noise level itself (Karras et al. 2022)."""

    def alpha_sigma(self, t: Tensor) -> tuple[Tensor, Tensor]:
        t = _precise(t)
        return torch.ones_like(t), t

    def network_time(self, t: Tensor) -> Tensor:
        return 1000 * _precise(t).log() / 4  # the paper's c_noise, on the scale of DDPM's times

    def _time_at_fraction(self, u: Tensor) -> Tensor:
        # Even steps in the noise's share of x, so logit-normal fractions give log-normal sigmas.
        low, high = (sigma / (sigma + SIGMA_DATA) for sigma in (SIGMA_MIN, SIGMA_MAX))
        share = low + (high - low) * u
        return SIGMA_DATA * share / (1 - share)

    def time_at_ratio(self, ratio: Tensor) -> Tensor:
        return ratio


class FlowSchedule(Schedule):
    """Rectified flow: a straight line from data at t = 0 to noise at t = 1 (Liu et al. 2023)."""

    def alpha_sigma(self, t: Tensor) -> tuple[Tensor, Tensor]:
        t = _precise(t)
        return 1 - t, t

    def time_at_ratio(self, ratio: Tensor) -> Tensor:
        return ratio / (1 + ratio)


def _precise(t: Tensor) -> Tensor:
    return torch.as_tensor(t, device="cpu").double()


TIMES: dict[str, Callable[[int], Tensor]] = {
    "uniform": lambda n: 1 - torch.rand(n, **DOUBLES),
    "logit-normal": lambda n: torch.randn(n, **DOUBLES).sigmoid(),
}

SCHEDULES: dict[str, Callable[[int], Schedule]] = {
    "linear": lambda timesteps: DDPMSchedule(betas.linear(timesteps)),
    "cosine": lambda timesteps: DDPMSchedule(betas.cosine(timesteps)),
    "sigmoid": lambda timesteps: DDPMSchedule(betas.sigmoid(timesteps)),
    "zero-snr": lambda timesteps: DDPMSchedule(betas.zero_terminal_snr(timesteps)),
    "edm": lambda _: EDMSchedule(),
    "flow": lambda _: FlowSchedule(),
}


def make_schedule(name: str, timesteps: int = 1000) -> Schedule:
    """A schedule by name. `timesteps` is DDPM's T; `edm` and `flow` have continuous time."""
    return choose("schedule", name, SCHEDULES)(timesteps)
