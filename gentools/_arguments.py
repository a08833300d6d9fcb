"""Refuse a bad argument, saying what would be accepted. Give a function what it asks for."""

import inspect
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, TypeVar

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


def wanted_by(function: Callable[..., object]) -> set[str]:
    """The names of its arguments, less any that a `partial` has already given."""
    return inspect.signature(function).parameters.keys() - getattr(function, "keywords", {}).keys()


def call_with(function: Callable[..., T], /, *arguments: Any, **offered: Any) -> T:
    """Call it with the `arguments`, and with those of the `offered` ones that it names."""
    return function(
        *arguments, **{name: offered[name] for name in wanted_by(function) & {*offered}}
    )
