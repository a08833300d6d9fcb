"""A class or function that a `--config` file names. Nothing else imports user code by name."""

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
    """An entry with a `target` and `params`. Calling it imports the target and calls that."""

    target: str
    params: dict[str, Any]
    folder: Path  # that of the config file, where the target's module may lie

    @classmethod
    def described_by(cls, entry: dict[Any, Any], beside: Path) -> Self:
        """Check an entry of the config file at the path `beside`. Nothing is imported yet."""
        target, params = entry.get("target"), entry.get("params") or {}
        if entry.keys() - {"target", "params"} or not isinstance(target, str):
            raise ValueError("expected `target: module.Name`, and perhaps `params`")
        if not isinstance(params, dict):
            raise ValueError("`params` should have one `name: value` on each line")
        return cls(target, params, beside.resolve().parent)

    def __call__(self) -> Any:
        with self._running():
            return pkgutil.resolve_name(self.target)(**self.params)

    def as_partial(self) -> Callable[..., Any]:
        """The target with its `params`, for the trainer to call with the other arguments."""
        with self._running():
            function = pkgutil.resolve_name(self.target)
            inspect.signature(function).bind_partial(**self.params)
        return partial(function, **self.params)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Make the target importable, and name it in any error."""
        for folder in self.folder, Path.cwd():
            if str(folder) not in sys.path:
                sys.path.append(str(folder))
        try:
            yield
        except Exception as error:  # the user's code may raise anything
            raise ValueError(f"{self.target} failed: {type(error).__name__}: {error}") from error


def built(value: object) -> Any:
    """What `value` returns if it is `UserCode`, and otherwise `value` itself."""
    return value() if isinstance(value, UserCode) else value


def parts_in(settings: Mapping[str, object]) -> dict[str, Any]:
    """The user's own parts among the entries of a config file, as `Training` takes them."""
    parts: dict[str, Any] = {}
    for name, code in settings.items():
        if not isinstance(code, UserCode) or name in ("data", "validation"):
            continue
        if name == "model":
            parts[name] = code  # the trainer calls it, under the run's seed
        elif name == "schedule":
            parts[name] = code()
        else:
            parts[name] = code.as_partial()
    return parts
