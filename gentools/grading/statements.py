"""From the text of a cell to its top-level statements, saving all that can be saved."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
WRAPPERS = re.compile(r"\A\s*%%(time|timeit|capture|prun)\b.*")  # magics whose cell is still Python
STARTS = re.compile(r"\n(?=[@%!]|(?!(?:else|elif|except|finally)\b)[^\W\d])")


class Statement(NamedTuple):
    code: str
    binds: frozenset[str] = frozenset()  # the names that it gives a value
    uses: frozenset[str] = frozenset()  # the global names that it reads, even inside a function
    alters: frozenset[str] = frozenset()  # those that it changes, as `table[0] = 1` does
    kind: str = "other"  # or "import", "definition", "blank" (an unwritten function) or "broken"
    error: str = ""


@lru_cache(maxsize=4096)  # most cells are the same in every submission
def statements_in(cell: str) -> tuple[Statement, ...]:
    cell = WRAPPERS.sub("", cell.replace("\r\n", "\n"))
    with warnings.catch_warnings(action="ignore"):  # about the student's escape sequences
        try:
            return _parsed(cell)
        except UNREADABLE:
            return () if cell.lstrip().startswith("%%") else tuple(_salvaged(cell))


def _parsed(text: str) -> tuple[Statement, ...]:
    try:
        tree = ast.parse(text)
    except SyntaxError:  # perhaps only IPython's own syntax
        tree = ast.parse(TransformerManager().transform_cell(text))
    return tuple(_describe(part) for node in tree.body for part in _one_at_a_time(node))


def _salvaged(cell: str) -> Iterator[Statement]:
    """Each unindented line starts a piece, and an error in one spares the others."""
    decorators = ""
    for piece in STARTS.split(cell):
        if piece.startswith("@"):
            decorators += f"{piece}\n"
            continue
        try:
            yield from _parsed(decorators + piece)
        except UNREADABLE as error:
            if name := re.match(r"\s*(?:def|class)\s+(\w+)", piece):
                where = f" in `{(getattr(error, 'text', '') or '').strip()[:80]}`"
                problem = f"{getattr(error, 'msg', type(error).__name__)}{where}"
                yield Statement("", frozenset(name.groups()), kind="broken", error=problem)
        decorators = ""


def _one_at_a_time(node: ast.stmt) -> list[ast.stmt]:
    """So that `import google.colab, math` still gives math."""
    if isinstance(node, ast.Import):
        return [ast.Import([name]) for name in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [name], node.level) for name in node.names]
    return [node]


def _describe(node: ast.stmt) -> Statement:
    code = ast.unparse(node)
    if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
        return Statement(code, frozenset("*"), kind="import")
    top = symtable.symtable(code, "cell", "exec")
    binds = frozenset(s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported())
    uses = frozenset(_globals_read(top))
    if isinstance(node, ast.Import | ast.ImportFrom):
        return Statement(code, binds, kind="import")
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return Statement(code, binds, uses, kind="blank" if _is_blank(node) else "definition")
    added_to = {
        n.target.id
        for n in ast.walk(node)
        if isinstance(n, ast.AugAssign) and isinstance(n.target, ast.Name)
    }
    return Statement(code, binds, uses | added_to, frozenset(_altered(node)))


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global())
    for inner in scope.get_children():
        yield from _globals_read(inner)


def _altered(statement: ast.stmt) -> Iterator[str]:
    """The names at the root of `name[i] = ...`, `name.part = ...` and a bare `name.method()`."""
    for node in ast.walk(statement):
        root: ast.AST | None = None
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            root = node.value.func if isinstance(node.value.func, ast.Attribute) else None
        elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            root = node
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        if isinstance(root, ast.Name):
            yield root.id


def _is_blank(node: ast.FunctionDef | ast.ClassDef) -> bool:
    lines = [
        line
        for line in node.body
        if not isinstance(getattr(line, "value", None), ast.Constant)
        or not isinstance(line, ast.Expr)
    ]
    stubs = "pass", "raise NotImplementedError"
    return isinstance(node, ast.FunctionDef) and (
        not lines or (ast.unparse(lines[0]).startswith(stubs) and len(lines) == 1)
    )
