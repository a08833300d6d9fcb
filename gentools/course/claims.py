"""What a lesson says about its results: claims that are tested, and scores against a baseline."""

ADVICE = (
    "That can happen if you changed a number or the data, or stopped training early. "
    "The rest of the notebook will still run."
)


class Unexpected(AssertionError):
    """A claim in a lesson's text is not true of the result that was computed."""

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython shows in place of a traceback."""
        return [str(self), ADVICE]


def expect(holds: object, claim: str) -> None:
    """Report an error unless `holds` is true. `claim` completes "The text expects that ...".

    In a notebook the cell continues, and still shows its figure, but nbval counts it as failed.
    Outside a notebook this raises AssertionError.
    """
    from IPython.core.getipython import get_ipython  # slow to import

    if holds:
        return
    error = Unexpected(f"The text expects that {claim}. Here that is not so.")
    shell = get_ipython()
    if shell is None:
        raise error
    shell.showtraceback((Unexpected, error, None))


def against_baseline(measure: str, score: float, baseline: float) -> None:
    """Print a score for a challenge beside the baseline. It wins if it is lower, as printed."""
    score, baseline = float(score), float(baseline)
    if float(f"{score:.3g}") < float(f"{baseline:.3g}"):
        verdict = f"That is {1 - score / baseline:.1%} lower."
    else:
        verdict = "Not beaten yet."
    print(f"{measure}: {score:.3g}, against a baseline of {baseline:.3g}. {verdict}")
