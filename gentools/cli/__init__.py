"""The `gentools` command. Each subcommand is a module here, with a function `run`."""

import io
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

from gentools.cli.parser import parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake ends in a short message, not in a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console lacks must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse(argv)
    # Imported only now, so that `--help` and a mistyped flag need not wait for torch.
    command = import_module(f"gentools.cli.{arguments.pop('command')}")
    shows_traceback = arguments.pop("traceback", False)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            command.run(**arguments)
    except (ValueError, FloatingPointError, MemoryError, OSError, KeyboardInterrupt) as error:
        if shows_traceback:
            traceback.print_exc()
        _say(_plainly(error))
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _plainly(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "stopped; a training run resumes with the same command"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _say(message: str) -> None:
    print(f"gentools: {message}", file=sys.stderr)
