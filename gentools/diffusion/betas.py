"""DDPM's betas: the variance of the noise that each of its T small steps adds."""

import torch
from torch import Tensor

from gentools._arguments import require_count

LARGEST = 0.999  # a beta of 1 would erase the signal in one step


def _positions(timesteps: int) -> Tensor:
    require_count("timesteps", timesteps)
    return torch.linspace(0, 1, timesteps, dtype=torch.float64)


def _ramp(shape: Tensor) -> Tensor:
    """Rise from 0.0001 to 0.02, as published for T = 1000. Fewer steps must each add more."""
    return ((1e-4 + (0.02 - 1e-4) * shape) * 1000 / len(shape)).clamp(max=LARGEST)


def _from_alpha_bar(alpha_bar: Tensor) -> Tensor:
    """Invert `alpha_bar = cumprod(1 - betas)`."""
    before = torch.cat([alpha_bar.new_ones(1), alpha_bar[:-1]])
    return 1 - alpha_bar / before


def linear(timesteps: int) -> Tensor:
    """Ho et al. 2020, section 4."""
    return _ramp(_positions(timesteps))


def sigmoid(timesteps: int) -> Tensor:
    """The range of `linear`, crossed along an S-shaped curve (Xu et al. 2022)."""
    return _ramp(torch.sigmoid(12 * _positions(timesteps) - 6))


def cosine(timesteps: int) -> Tensor:
    """Nichol and Dhariwal 2021, equation 17: the signal fades along a quarter of a cosine."""
    require_count("timesteps", timesteps)
    f = torch.cos((_positions(timesteps + 1) + 0.008) / 1.008 * torch.pi / 2) ** 2
    return _from_alpha_bar(f[1:] / f[0]).clamp(max=LARGEST)


def zero_terminal_snr(timesteps: int) -> Tensor:
    """Lin et al. 2024, algorithm 1: `linear`, stretched so that no signal at all is left at T."""
    require_count("timesteps after the first", timesteps - 1)
    alpha = torch.cumprod(1 - linear(timesteps), dim=0).sqrt()
    alpha = alpha[0] * (alpha - alpha[-1]) / (alpha[0] - alpha[-1])
    return _from_alpha_bar(alpha**2)
