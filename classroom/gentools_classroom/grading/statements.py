"""From the text of a cell to its top-level statements, saving all that can be saved."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

from gentools_classroom.grading.effects import NO_EFFECTS, Effects, effects_of

UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
WRAPPERS = re.compile(r"\A\s*%%(time|capture|prun)\b.*")  # magics whose cell is still Python
TIMED = re.compile(r"(?m)^([ \t]*)%time +")
WRITES = re.compile(r"\s*%%writefile +(-a +)?(?:\./)?(\w+\.py) *\n")
RUN = re.compile(r"(?m)^%run +(?:-i +)?(?:\./)?(\w+)\.py *$")
COMPREHENSIONS = {"listcomp", "setcomp", "dictcomp", "genexpr"}
PLACEHOLDERS = "'", '"', "...", "raise NotImplementedError", "super().__init__()"
STARTS = re.compile(r"\n(?=[@%!]|(?!(?:else|elif|except|finally)\b)[^\W\d])")


class Statement(NamedTuple):
    """A module's file counts as a name too, such as `helpers.py`, which an import reads."""

    code: str
    binds: frozenset[str] = frozenset()  # the names that it gives a value
    reads: frozenset[str] = frozenset()  # the global names that it reads as it runs
    defers: frozenset[str] = frozenset()  # those that its functions read, when they are called
    effects: Effects = NO_EFFECTS
    defines: frozenset[str] = frozenset()  # with `def`, `class` or `lambda`
    checks: frozenset[str] = frozenset()  # the answers that it passes to `check`
    certain: bool = True  # false if a name may keep its earlier value, as after an `if`
    kind: str = "other"  # or "import", "blank" (an unwritten function) or "broken"
    error: str = ""


@lru_cache(maxsize=4096)  # most cells are the same in every submission
def statements_in(cell: str) -> tuple[Statement, ...]:
    if found := WRITES.match(cell := cell.replace("\r\n", "\n")):
        return (_writing(found[2], cell[found.end() :], appends=bool(found[1])),)
    cell = RUN.sub(r"from \1 import *", TIMED.sub(r"\1", WRAPPERS.sub("", cell)))
    with warnings.catch_warnings(action="ignore"):  # about the student's escape sequences
        try:
            return _parsed(cell)
        except UNREADABLE:
            return () if cell.lstrip().startswith("%%") else tuple(_salvaged(cell))


def imported_by(code: str) -> set[str]:
    """The files of the top-level modules that it imports, wherever it does so."""
    lines = re.findall(r"(?m)^\s*(?:from +(\w+)|import +([\w., ]+))", code)
    names = (name for one, several in lines for name in (one or several).split(","))
    return {f"{re.split('[. ]', name.strip())[0]}.py" for name in names}


def _writing(file: str, text: str, appends: bool) -> Statement:
    code = f"with open({file!r}, {'wa'[appends]!r}, encoding='utf-8') as _: _.write({text!r})"
    code += "\n__import__('importlib').invalidate_caches()"
    return Statement(
        code, frozenset([file]), defers=frozenset(imported_by(text)), certain=not appends
    )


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
    files = frozenset(imported_by(code := ast.unparse(node)))
    if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
        return Statement(code, frozenset("*"), files, certain=False, kind="import")
    top = symtable.symtable(code, "cell", "exec")
    binds = frozenset(s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported())
    if isinstance(node, ast.Import | ast.ImportFrom):
        dotted = "." in node.names[0].name and not node.names[0].asname  # `import a.b` adds to a
        return Statement(code, binds, files, certain=not dotted, kind="import")

    nodes = list(ast.walk(node))
    binds -= _only_in_comprehensions(nodes)
    added_to = {getattr(each.target, "id", "") for each in nodes if isinstance(each, ast.AugAssign)}
    is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
    return Statement(
        code,
        binds,
        reads=frozenset(_globals_read(top, deferred=False)) | (added_to & binds) | files,
        defers=frozenset(_globals_read(top, deferred=True)),
        effects=effects_of(node, top),
        defines=binds & {name for each in nodes for name in _defined(each)},
        checks=frozenset(() if is_definition else (name for n in nodes for name in _checked(n))),
        certain=is_definition or not hasattr(node, "body"),
        kind="blank" if is_definition and _is_blank(node) else "other",
    )


def _globals_read(
    scope: symtable.SymbolTable, deferred: bool, called: bool = False
) -> Iterator[str]:
    """`called` says that the scope is inside a function."""
    if called == deferred:
        yield from (
            s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global()
        )
    for inner in scope.get_children():
        waits = inner.get_type() == "function" and inner.get_name() not in COMPREHENSIONS
        yield from _globals_read(inner, deferred, called or waits)


def _only_in_comprehensions(nodes: list[ast.AST]) -> set[str]:
    """From Python 3.12, symtable counts their variables among those of the scope around them."""
    loops = (each.target for each in nodes if isinstance(each, ast.comprehension))
    inside = {each for loop in loops for each in ast.walk(loop) if isinstance(each, ast.Name)}
    names = (each for each in nodes if isinstance(each, ast.Name) and each not in inside)
    outside = {each.id for each in names if not isinstance(each.ctx, ast.Load)}
    return {each.id for each in inside} - outside - {n for each in nodes for n in _defined(each)}


def _defined(node: ast.AST) -> Iterator[str]:
    match node:
        case (
            ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)], ast.Lambda())
        ):
            yield name


def _checked(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Call(ast.Name("check") | ast.Attribute(attr="check"), [ast.Name(name)]):
            yield name


def _is_blank(node: ast.stmt) -> bool:
    """Whether it holds nothing but docstrings and placeholders."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return all(map(_is_blank, node.body))
    return isinstance(node, ast.Pass) or ast.unparse(node).startswith(PLACEHOLDERS)
