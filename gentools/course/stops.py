"""Explain Jupyter's stop button, and the errors that follow it, without a traceback."""

import re
import sys
from traceback import walk_tb
from typing import Any

STOPPED = "Stopped. Run this cell again, or go on with what it has done so far."
MISSING_NAME = "This needs `{}`, from a cell above that did not finish. Run that cell again first."
STOPPED_EARLY = (
    "{}.\nIf you stopped a cell above, it may have done too little. Run that again first."
)


def explain_stops() -> None:
    """Make the stop button print one sentence in place of a traceback.

    A later cell that fails because it needs the stopped one gets a sentence too. A stopped cell
    still counts as failed, so the cells that were waiting to run do not start.
    """
    from IPython.core.getipython import get_ipython  # slow to import

    unfinished: set[str] = set()  # every word in the cells that did not finish

    def explain(shell: Any, kind: type, error: BaseException, trace: Any, **_: Any) -> None:
        if sentence := _explanation(error, unfinished):
            unfinished.update(re.findall(r"\w+", shell.history_manager.input_hist_raw[-1]))
            print(sentence, file=sys.stderr)
        else:
            shell.showtraceback((kind, error, trace))

    if shell := get_ipython():
        shell.set_custom_exc((KeyboardInterrupt, NameError, ValueError), explain)


def _explanation(error: BaseException, unfinished: set[str]) -> str | None:
    """Return the sentence for `error`, or None if it may be the learner's own mistake."""
    if isinstance(error, KeyboardInterrupt):
        return STOPPED
    if isinstance(error, NameError):
        return MISSING_NAME.format(error.name) if error.name in unfinished else None
    *_, (frame, _) = walk_tb(error.__traceback__)
    raised_by_gentools = frame.f_globals.get("__name__", "").startswith("gentools.")
    if unfinished and raised_by_gentools:
        return STOPPED_EARLY.format(error)
    return None
