"""Checking arguments, and passing a function only the arguments that it accepts."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, TypeVar

T = TypeVar("T")


def choose(what: str, name: str, options: Mapping[str, T]) -> T:
    """Return `options[name]`. An unknown name raises a `ValueError` that lists the options."""
    if name not in options:
        raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(options)}")
    return options[name]


def require_count(what: str, value: int, most: int | None = None) -> None:
    """Raise a `ValueError` unless `value` is a whole number from 1 to `most`."""
    whole: bool = isinstance(value, Integral)
    if not whole or value < 1 or (most is not None and value > most):
        allowed = "of at least 1" if most is None else f"from 1 to {most:,}"
        raise ValueError(f"{what} must be a whole number {allowed}, not {value!r}")


def wanted_by(function: Callable[..., object]) -> set[str]:
    """The names of a function's arguments, without those that a `partial` has already given."""
    return inspect.signature(function).parameters.keys() - getattr(function, "keywords", {}).keys()


def takes_any_keyword(function: Callable[..., object]) -> bool:
    """Whether the function has an argument such as `**options`."""
    arguments = inspect.signature(function).parameters.values()
    return any(argument.kind is argument.VAR_KEYWORD for argument in arguments)


def require_accepted(names: Iterable[str], function: Callable[..., object], what: str) -> None:
    """Raise a `ValueError` that names `what` unless the function accepts all these keywords."""
    unknown = set(names) - wanted_by(function)
    if unknown and not takes_any_keyword(function):
        raise ValueError(f"{what} takes no {min(unknown)}")


def call_with(function: Callable[..., T], /, *arguments: Any, **offered: Any) -> T:
    """Call a function with the `arguments`, and with those `offered` keywords that it names."""
    wanted = wanted_by(function)
    keywords = {name: value for name, value in offered.items() if name in wanted}
    return function(*arguments, **keywords)
