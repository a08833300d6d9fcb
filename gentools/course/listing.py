"""Show a solution as text that runs when it is pasted into a notebook."""

import inspect
import textwrap
from collections.abc import Collection

from gentools.course.exercise import Answer
from gentools.course.statements import join_statements, needed_statements, split_statements


def listing(solution: Answer, written: Collection[str]) -> str:
    """Return the source of `solution`, below the imports and helpers that it needs.

    The names in `written` are left out, because the learner has defined them already.
    """
    definition, *_ = split_statements(textwrap.dedent(inspect.getsource(solution)))
    module_lines, _ = inspect.findsource(solution)
    helpers = needed_statements(
        definition.reads,
        split_statements("".join(module_lines)),
        skip={solution.__name__, *written},
    )
    return join_statements([*helpers, definition])
