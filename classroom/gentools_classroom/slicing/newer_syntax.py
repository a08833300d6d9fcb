"""Tells whether a syntax error may only mean that the student has a newer Python than the marker.

Colab's Python is often newer than an instructor's. Such code is not wrong, so it is left for a
person to mark.
"""

import re
import sys

# For each version of Python, what a line looks like if it uses syntax which that version added.
NEW_SYNTAX = {
    (3, 12): re.compile(
        r"""
        \b(f|fr|rf)["'].*\{           # f-strings may hold quotes, backslashes and line breaks
        | ^\s*(async\s+)?(def|class)\s+\w+\s*\[    # type parameters
        | ^\s*type\s+\w+\s*[=[]                    # type aliases
        """,
        re.VERBOSE | re.IGNORECASE,
    ),
    (3, 13): re.compile(r"^\s*(def|class|type)\s+\w+\s*\[[^]]*="),  # Defaults of type parameters.
    (3, 14): re.compile(
        r"""
        \b(t|tr|rt)["']                   # template strings
        | ^\s*except\*?\s+[\w.]+\s*,      # several exceptions without brackets
        """,
        re.VERBOSE | re.IGNORECASE,
    ),
}


def python_needed_for(error: BaseException) -> str | None:
    """Return a newer version of Python, such as "3.12", in which this error might not occur."""
    if not isinstance(error, SyntaxError):
        return None
    # For an error inside an f-string, Python 3.11 reports only a part of the line.
    if sys.version_info < (3, 12) and error.msg.startswith("f-string"):
        return "3.12"
    for (major, minor), pattern in NEW_SYNTAX.items():
        if sys.version_info < (major, minor) and pattern.search(error.text or ""):
            return f"{major}.{minor}"
    return None
