"""Declare a setting once. Its flag, its help text and its config entry follow from that.

    noise_std: Annotated[float, Field(ge=0), Option("the standard deviation of the noise")] = 0.05

This form is used for the trainer's settings, and for the arguments of an objective.
"""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from gentools._arguments import choose

OWN = "own"  # the name stored for a part that the user passed in, because a run stores no code


class Requirement(NamedTuple):
    """What must be true of a run's settings for one setting to have an effect."""

    description: str
    holds: Callable[[Any], bool]


@dataclass(frozen=True, eq=False)
class Option:
    """Marks an argument as a setting.

    Attributes:
        help: one line for `--help`.
        choices: the names that it may be, if it is a name.
        may_be_code: whether the user may pass an object in place of a name.
        needs: a value other than the default is refused unless this holds.
        defines_output: whether trained weights mean something else under another value.
    """

    help: str
    choices: Collection[str] = ()
    may_be_code: bool = False
    needs: Requirement | None = None
    defines_output: bool = False


class Declared(NamedTuple):
    """An argument that is marked with an `Option`."""

    name: str
    annotation: Any
    option: Option
    default: Any

    @property
    def types(self) -> tuple[Any, ...]:
        """The types that a stored value may have, such as `(float, NoneType)`."""
        if self.option.choices:
            return (str,)
        plain = get_args(self.annotation)[0]
        return get_args(plain) or (plain,)

    def parse(self, value: Any) -> Any:
        """Return the value in its declared type. Text such as "1e-3" or "yes" is converted."""
        if self.option.may_be_code and value == OWN:
            return OWN
        if self.option.choices:
            choose(self.name.replace("_", " "), str(value), dict.fromkeys(self.option.choices))
            return value
        try:
            adapter = TypeAdapter(self.annotation, config={"allow_inf_nan": False})
            return adapter.validate_python(value)
        except ValidationError as error:
            raise ValueError(f"{self.name} = {value!r}: {error.errors()[0]['msg']}") from None


def declared_by(function: Callable[..., Any]) -> dict[str, Declared]:
    """The arguments of a function or a class that are marked with an `Option`, by name."""
    found = {}
    for name, argument in inspect.signature(function).parameters.items():
        if get_origin(argument.annotation) is not Annotated:
            continue
        for mark in get_args(argument.annotation)[1:]:
            if isinstance(mark, Option):
                found[name] = Declared(name, argument.annotation, mark, argument.default)
    return found


def first_problem(error: ValidationError) -> str:
    """One line in place of pydantic's report."""
    problem = error.errors()[0]
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{name} is missing"
    if not name:
        return problem["msg"]
    return f"{name} = {problem['input']!r}: {problem['msg']}"
