"""Write the known mistakes of a long solution as edits to its source."""

import ast
import inspect
import textwrap
from collections.abc import Mapping

from gentools.course.exercise import Answer


def mutations(solution: Answer, edits: Mapping[str, tuple[str, str]]) -> dict[str, Answer]:
    """Return the `mistakes` of an Exercise, each made by one edit to `solution`.

    `edits` maps an explanation to a pair `(old, new)`. Every `old` in the solution's source is
    replaced by `new`. An edit that changes no code, or leaves invalid code, raises ValueError.
    """
    source = textwrap.dedent(inspect.getsource(solution))
    original = _code_of(source)
    mistakes = {}
    for explanation, (old, new) in edits.items():
        misfit = f"the known mistake {explanation!r} no longer fits {solution.__name__}"
        mutated = source.replace(old, new)
        try:
            is_unchanged = _code_of(mutated) == original
        except SyntaxError as error:
            raise ValueError(f"{misfit}: replacing {old!r} leaves invalid code") from error
        if is_unchanged:
            raise ValueError(f"{misfit}: its code has no {old!r} to replace")

        names = dict(vars(inspect.getmodule(solution)))
        exec(mutated, names)
        mistakes[explanation] = names[solution.__name__]
    return mistakes


def _code_of(source: str) -> str:
    """Return a form of `source` that ignores its layout, comments and docstrings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.dump(tree)
