"""Tiny random arguments for exercises. They keep clear of 0 and 1, where mistakes can hide."""

import torch
from torch import Generator, Tensor


def pictures(generator: Generator, count: int = 2) -> tuple[Tensor, ...]:
    return torch.randn(count, 3, 1, 4, 4, generator=generator).unbind()


def between(low: float, high: float, generator: Generator, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high, generator=generator)


def alpha_sigma(generator: Generator, low: float = 0.2, high: float = 1.3) -> tuple[Tensor, Tensor]:
    angle = between(low, high, generator)
    return angle.cos(), angle.sin()


def is_first_case(generator: Generator) -> bool:
    """For an exercise with two branches, both of which must be tried."""
    return generator.initial_seed() == 0
