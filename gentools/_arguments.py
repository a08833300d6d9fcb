"""Refuse a bad argument with a message that says what would have been accepted."""

from collections.abc import Mapping
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")


def choose(what: str, name: str, options: Mapping[str, T]) -> T:
    """Look `name` up, listing the options if it is not among them."""
    if name not in options:
        raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(options)}")
    return options[name]


def require_count(what: str, value: int, most: int | None = None) -> None:
    """Insist on a whole number from 1 to `most`."""
    whole: bool = isinstance(value, Integral)
    if not whole or value < 1 or (most is not None and value > most):
        allowed = "of at least 1" if most is None else f"from 1 to {most:,}"
        raise ValueError(f"{what} must be a whole number {allowed}, not {value!r}")
