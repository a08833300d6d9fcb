"""A class or function that a `--config` file names. Nothing else in gentools imports by name."""

import pkgutil
import sys
from dataclasses import dataclass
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
        sys.path += [str(path) for path in (self.folder, Path.cwd()) if str(path) not in sys.path]
        try:
            return pkgutil.resolve_name(self.target)(**self.params)
        except Exception as error:  # the user's code, which may raise anything
            raise ValueError(f"{self.target} failed: {type(error).__name__}: {error}") from error


def built(value: object) -> Any:
    """What `value` makes if it is code, and otherwise `value` itself."""
    return value() if isinstance(value, UserCode) else value
