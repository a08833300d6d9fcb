"""The exercises of `02_schedulers`."""

import torch
from torch import Tensor

from gentools.course.exercise import Exercise
from gentools.course.inputs import between, case, pictures


def alpha_bars(betas: Tensor) -> Tensor:
    return torch.cumprod(1 - betas, dim=0)


def noisy_at(x0: Tensor, eps: Tensor, alpha_bar: Tensor, t: int) -> Tensor:
    return alpha_bar[t].sqrt() * x0 + (1 - alpha_bar[t]).sqrt() * eps


def log_snr(alpha_bar: Tensor) -> Tensor:
    return torch.log(alpha_bar / (1 - alpha_bar))


EXERCISES = [
    Exercise(
        alpha_bars,
        inputs=lambda g: (between(0.05, 0.3, g, 6),),
        mistakes={
            "This is what each step keeps by itself. Alpha-bar is the product of all so far.": (
                lambda betas: 1 - betas
            ),
            "This multiplies the betas, which are what is lost. Multiply what is kept, 1 - beta.": (
                lambda betas: betas.cumprod(0)
            ),
            "This adds up the losses. Each step takes a share of what is left, so they multiply.": (
                lambda betas: 1 - betas.cumsum(0)
            ),
            "This is alpha, the square root of alpha-bar.": lambda betas: alpha_bars(betas).sqrt(),
            "This is off by one step: entry 0 should already include betas[0].": (
                lambda betas: alpha_bars(betas) / (1 - betas)
            ),
            "This is only the last alpha-bar. Keep the product so far at every step.": (
                lambda betas: (1 - betas).prod()
            ),
        },
        hints=[
            "Entry t is (1 - betas[0]) * (1 - betas[1]) * ... * (1 - betas[t]).",
            "torch.cumprod(values, dim=0) gives every running product at once.",
        ],
    ),
    Exercise(
        noisy_at,
        inputs=lambda g: (*pictures(g), alpha_bars(between(0.05, 0.3, g, 6)), 1 + case(g)),
        mistakes={
            "This uses alpha-bar and 1 - alpha-bar where their square roots belong.": (
                lambda x0, eps, bar, t: bar[t] * x0 + (1 - bar[t]) * eps
            ),
            "This uses alpha-bar where its square root belongs, on the picture.": (
                lambda x0, eps, bar, t: bar[t] * x0 + (1 - bar[t]).sqrt() * eps
            ),
            "This scales the noise by its variance. Scale it by its standard deviation.": (
                lambda x0, eps, bar, t: bar[t].sqrt() * x0 + (1 - bar[t]) * eps
            ),
            "The time is one too early. The paper counts from 1, but here t is the index itself.": (
                lambda x0, eps, bar, t: noisy_at(x0, eps, bar, t - 1)
            ),
            "The time is one too late: use alpha_bar[t].": (
                lambda x0, eps, bar, t: noisy_at(x0, eps, bar, t + 1)
            ),
            "The two are swapped: alpha-bar is the picture's share of the variance.": (
                lambda x0, eps, bar, t: noisy_at(eps, x0, bar, t)
            ),
        },
        hints=[
            "alpha_bar[t] is the picture's share of the variance, and the rest is the noise's.",
            "To give something a share s of the variance, multiply it by the square root of s.",
        ],
    ),
    Exercise(
        log_snr,
        inputs=lambda g: (between(0.05, 0.95, g, 6),),
        mistakes={
            "This is half of it: it compares amplitudes, and the SNR compares variances.": (
                lambda bar: log_snr(bar) / 2
            ),
            "This is noise over signal. Clean pictures should have a large log-SNR.": (
                lambda bar: -log_snr(bar)
            ),
            "This is the SNR itself. Take its logarithm.": lambda bar: bar / (1 - bar),
            "This is the logarithm to base 10. Use the natural one, torch.log.": (
                lambda bar: (bar / (1 - bar)).log10()
            ),
            "This squares alpha-bar, which is a square already.": lambda bar: log_snr(bar**2),
        },
        hints=[
            "The SNR is alpha**2 / sigma**2.",
            "alpha**2 is alpha_bar, and sigma**2 is 1 - alpha_bar.",
        ],
    ),
]
