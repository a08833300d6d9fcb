"""A class or function that a `--config` file names. Nothing else in gentools imports by name."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class UserCode:
    """Calling it imports `target`, and calls that with `params`."""

    target: str
    params: dict[str, Any]
    folder: Path

    @classmethod
    def described_by(cls, entry: dict[Any, Any], beside: Path) -> Self:
        target, params = entry.get("target"), entry.get("params") or {}
        if entry.keys() - {"target", "params"} or not isinstance(target, str):
            raise ValueError("expected `target: module.Name`, and perhaps `params`")
        if not isinstance(params, dict):
            raise ValueError("`params` should have one `name: value` on each line")
        return cls(target, params, beside.resolve().parent)

    def __call__(self) -> Any:
        with self._blamed():
            return pkgutil.resolve_name(self.target)(**self.params)

    def uncalled(self) -> Callable[..., Any]:
        """`target` with its `params`, for the trainer to give it the rest of its arguments."""
        with self._blamed():
            named = pkgutil.resolve_name(self.target)
            inspect.signature(named).bind_partial(**self.params)
        return partial(named, **self.params)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        sys.path += [str(path) for path in (self.folder, Path.cwd()) if str(path) not in sys.path]
        try:
            yield
        except Exception as error:  # the user's code, which may raise anything
            raise ValueError(f"{self.target} failed: {type(error).__name__}: {error}") from error


def built(value: object) -> Any:
    """What `value` makes if it is code, and otherwise `value` itself."""
    return value() if isinstance(value, UserCode) else value


def parts_in(settings: Mapping[str, object]) -> dict[str, Any]:
    """The parts that are code, as `Training` takes them. It builds a model itself, seeded."""
    code = {name: each for name, each in settings.items() if isinstance(each, UserCode)}
    parts: dict[str, Any] = {
        name: code[name].uncalled() for name in {"objective", "target", "optimiser"} & {*code}
    }
    parts |= {"schedule": code["schedule"]()} if "schedule" in code else {}
    return parts | ({"model": code["model"]} if "model" in code else {})
