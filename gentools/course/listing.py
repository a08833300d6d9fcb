"""A solution as text that runs when it is pasted into a notebook."""

import ast
import inspect
import textwrap
from collections.abc import Collection, Iterator

from gentools.course.exercise import Answer


def listing(solution: Answer, written: Collection[str]) -> str:
    """With the imports and helpers that it uses, but for those that are `written` already."""
    own = textwrap.dedent(inspect.getsource(solution))
    module = "".join(inspect.findsource(solution)[0])
    offered = dict(_definitions(module))
    needed: set[str] = set()
    waiting = [own]
    while waiting:
        used = {n.id for n in ast.walk(ast.parse(waiting.pop())) if isinstance(n, ast.Name)}
        new = (used & offered.keys()) - needed - {solution.__name__, *written}
        needed |= new
        waiting += [offered[name] for name in new]
    parts = [text for name, text in offered.items() if name in needed]
    imports = [text for text in parts if text.startswith(("import ", "from "))]
    blocks = ["\n".join(imports), *(text for text in parts if text not in imports), own]
    return "\n\n\n".join(filter(None, blocks))


def _definitions(module: str) -> Iterator[tuple[str, str]]:
    lines = module.splitlines()
    for node in ast.parse(module).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in list(node.names):
                node.names = [alias]
                yield alias.asname or alias.name.partition(".")[0], ast.unparse(node)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            start = min(each.lineno for each in (node, *node.decorator_list))
            yield node.name, "\n".join(lines[start - 1 : node.end_lineno])
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            yield node.targets[0].id, "\n".join(lines[node.lineno - 1 : node.end_lineno])
