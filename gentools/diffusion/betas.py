"""DDPM's betas: the variance of the noise that each of its T forward steps adds.

Each public function takes T, and returns the T betas in double precision.
"""

import torch
from torch import Tensor

from gentools._arguments import require_count

MAX_BETA = 0.999  # A beta of 1 would remove all of the signal in one step.


def linear(timesteps: int) -> Tensor:
    """Return betas that increase linearly (Ho et al. 2020, section 4)."""
    return _scale_to_ddpm_range(_unit_interval(timesteps))


def sigmoid(timesteps: int) -> Tensor:
    """Return betas that cover the range of `linear` along a sigmoid curve (Xu et al. 2022)."""
    return _scale_to_ddpm_range(torch.sigmoid(12 * _unit_interval(timesteps) - 6))


def cosine(timesteps: int) -> Tensor:
    """Return betas for which alpha follows a cosine (Nichol and Dhariwal 2021, equation 17)."""
    require_count("timesteps", timesteps)
    u = _unit_interval(timesteps + 1)
    f = torch.cos((u + 0.008) / 1.008 * torch.pi / 2) ** 2
    return from_alpha_bar(f[1:] / f[0]).clamp(max=MAX_BETA)


def zero_terminal_snr(timesteps: int) -> Tensor:
    """Return the `linear` betas, rescaled so that the last step leaves no signal at all.

    This is algorithm 1 of Lin et al. 2024. SNR is the signal-to-noise ratio, (alpha / sigma)**2.
    """
    require_count("timesteps after the first", timesteps - 1)
    alpha = torch.cumprod(1 - linear(timesteps), dim=0).sqrt()
    # The first alpha keeps its value, and the last one becomes 0.
    alpha = alpha[0] * (alpha - alpha[-1]) / (alpha[0] - alpha[-1])
    return from_alpha_bar(alpha**2)


def from_alpha_bar(alpha_bar: Tensor) -> Tensor:
    """Return the betas for which `alpha_bar = cumprod(1 - betas)`."""
    previous = torch.cat([alpha_bar.new_ones(1), alpha_bar[:-1]])
    return 1 - alpha_bar / previous


def _unit_interval(timesteps: int) -> Tensor:
    """Return `timesteps` evenly spaced numbers from 0 to 1."""
    require_count("timesteps", timesteps)
    return torch.linspace(0, 1, timesteps, dtype=torch.float64)


def _scale_to_ddpm_range(curve: Tensor) -> Tensor:
    """Map a curve from 0 to 1 onto the betas 0.0001 to 0.02, which DDPM uses for T = 1000.

    For another T they are multiplied by 1000 / T, so that the total noise stays about the same.
    """
    betas = 1e-4 + (0.02 - 1e-4) * curve
    return (betas * 1000 / len(curve)).clamp(max=MAX_BETA)
