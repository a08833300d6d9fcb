"""The `gentools` command. Each subcommand is a module here, and `parser.py` lists them."""

import io
import sys
import traceback
import warnings
from collections.abc import Sequence

from gentools._memory import is_out_of_memory
from gentools.cli.parser import parse

USER_ERRORS = ValueError, FloatingPointError, OSError, KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake ends in a short message, not in a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name that the console cannot show must not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    command, arguments = parse(argv)
    shows_traceback = arguments.pop("traceback", False)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report(f"warning: {message}")
            command.run(**arguments)
    except (Exception, KeyboardInterrupt) as error:
        if not (isinstance(error, USER_ERRORS) or is_out_of_memory(error)):
            raise
        if shows_traceback:
            traceback.print_exc()
        _report(_message_for(error))
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _message_for(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "stopped; a training run resumes with the same command"
    if is_out_of_memory(error) and not error.__cause__:  # with a cause, it has its own advice
        return "that needs more memory than there is; ask for a smaller --size, --n or --batch-size"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _report(message: str) -> None:
    print(f"gentools: {message}", file=sys.stderr)
