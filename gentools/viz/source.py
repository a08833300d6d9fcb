"""The package's own code in a notebook, so that a lesson needs no copy that could drift."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Source:
    """Code that a notebook shows with highlighting, and a terminal as it is."""

    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return f"````python\n{self.text}````"


def show_source(definition: Callable[..., object]) -> Source:
    """The source of a function or a class. Put it last in a cell to show it."""
    return Source(textwrap.dedent(inspect.getsource(definition)))
