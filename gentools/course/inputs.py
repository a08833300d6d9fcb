"""Tiny random arguments for exercises. They keep clear of 0 and 1, where mistakes can hide."""

import torch
from torch import Generator, Tensor

from gentools.course.exercise import CASES


def pictures(generator: Generator, count: int = 2) -> tuple[Tensor, ...]:
    return torch.randn(count, 3, 1, 4, 4, generator=generator).unbind()


def between(low: float, high: float, generator: Generator, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high, generator=generator)


def alpha_sigma(generator: Generator, low: float = 0.2, high: float = 1.3) -> tuple[Tensor, Tensor]:
    angle = between(low, high, generator)
    return angle.cos(), angle.sin()


def case(generator: Generator) -> int:
    """Which set of inputs this is, from 0: for an exercise with branches that must all be tried."""
    return generator.initial_seed() % CASES
