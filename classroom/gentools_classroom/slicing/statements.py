"""Splits the text of a cell into top-level statements, and describes the names that each uses.

A cell may have IPython's magics and syntax errors in it. Every statement that can be read is kept.
"""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

from gentools_classroom.slicing.effects import NO_EFFECTS, Effects, Names, effects_of
from gentools_classroom.slicing.newer_syntax import python_needed_for

PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
ANY_NAME = "*"  # What `from module import *` binds.

# The magics that matter for marking. A cell that starts with any other `%%` is not Python.
PYTHON_CELL_MAGIC = re.compile(r"\A\s*%%(time|capture|prun)\b.*")
TIME_MAGIC = re.compile(r"^([ \t]*)%time +", re.MULTILINE)
RUN_MAGIC = re.compile(r"^%run +(?:-i +)?(?:\./)?(\w+)\.py *$", re.MULTILINE)
WRITEFILE_MAGIC = re.compile(r"\s*%%writefile +(?P<append>-a +)?(?:\./)?(?P<file>\w+\.py) *\n")

# The line break before an unindented line that starts a new statement.
STATEMENT_START = re.compile(r"\n(?=[@%!]|(?!(?:else|elif|except|finally)\b)[^\W\d])")
DEFINITION_START = re.compile(r"\s*(?:def|class)\s+(\w+)")
ASSIGNMENT_START = re.compile(r"\s*(?:type\s+)?(\w+)[^=\n(]*=")
IMPORT_LINE = re.compile(r"^\s*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)

COMPREHENSIONS = {"listcomp", "setcomp", "dictcomp", "genexpr"}
# How the lines of an unwritten answer start. The quotation marks stand for a docstring.
PLACEHOLDERS = ("'", '"', "...", "raise NotImplementedError", "super().__init__()")


class Kind(Enum):
    """The kinds of statement that slicing treats differently."""

    IMPORT = auto()
    BLANK = auto()  # A function or class that has only placeholders in it.
    BROKEN = auto()  # A definition with a syntax error.
    OTHER = auto()


class Statement(NamedTuple):
    """One top-level statement, and the global names that it uses.

    The file of a module, such as `helpers.py`, counts as a name too: `%%writefile` binds it, and
    an import reads it.

    Attributes:
        code: The statement as plain Python, without comments.
        binds: The names to which it gives a value.
        reads: The names that it reads as it runs.
        reads_when_called: The names that the functions in it read when they are called.
        effects: The objects that it may change in place.
        defines: The names that it binds with `def`, `class` or `lambda`.
        checks: The answers that it passes to `check`.
        always_binds: False if a name may keep its earlier value, as after an `if`.
        kind: Whether it is an import, a blank, broken, or none of these.
        error: The syntax error in it, or in the file that it writes.
        python_needed: A newer version of Python in which that may be no error.
    """

    code: str
    binds: Names = frozenset()
    reads: Names = frozenset()
    reads_when_called: Names = frozenset()
    effects: Effects = NO_EFFECTS
    defines: Names = frozenset()
    checks: Names = frozenset()
    always_binds: bool = True
    kind: Kind = Kind.OTHER
    error: str = ""
    python_needed: str | None = None

    @property
    def uses(self) -> Names:
        """The names that it reads, now or when one of its functions is called."""
        return self.reads | self.reads_when_called


@lru_cache(maxsize=4096)  # Most cells are the same in every submission.
def statements_in(cell: str) -> tuple[Statement, ...]:
    """Return the top-level statements in the source of a code cell."""
    cell = cell.replace("\r\n", "\n")
    magic = WRITEFILE_MAGIC.match(cell)
    if magic:
        return (_file_writer(magic["file"], cell[magic.end() :], bool(magic["append"])),)

    cell = PYTHON_CELL_MAGIC.sub("", cell)
    cell = TIME_MAGIC.sub(r"\1", cell)
    cell = RUN_MAGIC.sub(r"from \1 import *", cell)
    with warnings.catch_warnings(action="ignore"):  # Parsing warns about odd escape sequences.
        try:
            return _parse(cell)
        except PARSE_ERRORS:
            if cell.lstrip().startswith("%%"):
                return ()
            return tuple(_parse_in_pieces(cell))


def files_imported_by(code: str) -> set[str]:
    """Return the file name, such as `helpers.py`, of each top-level module that `code` imports."""
    files = set()
    for from_module, plain_modules in IMPORT_LINE.findall(code):
        for module in (from_module or plain_modules).split(","):
            top_level = re.split("[. ]", module.strip())[0]
            files.add(f"{top_level}.py")
    return files


def _file_writer(file: str, text: str, append: bool) -> Statement:
    """Return a statement in plain Python that does what a `%%writefile` cell does."""
    mode = "a" if append else "w"
    code = (
        f"with open({file!r}, {mode!r}, encoding='utf-8') as _: _.write({text!r})\n"
        "__import__('importlib').invalidate_caches()"
    )
    writer = Statement(
        code,
        binds=frozenset([file]),
        reads_when_called=frozenset(files_imported_by(text)),
        always_binds=not append,
    )
    for statement in statements_in(text):
        if statement.python_needed:
            return writer._replace(error=statement.error, python_needed=statement.python_needed)
    return writer


def _parse(text: str) -> tuple[Statement, ...]:
    try:
        tree = ast.parse(text)
    except SyntaxError:  # It may be IPython's own syntax, such as `!ls`.
        tree = ast.parse(TransformerManager().transform_cell(text))
    return tuple(_describe(part) for node in tree.body for part in _split_imports(node))


def _parse_in_pieces(cell: str) -> Iterator[Statement]:
    """Parse each unindented block by itself, so that a syntax error affects only its own block."""
    decorators = ""
    for piece in STATEMENT_START.split(cell):
        if piece.startswith("@"):
            decorators += f"{piece}\n"
            continue
        try:
            yield from _parse(decorators + piece)
        except PARSE_ERRORS as error:
            broken = _describe_broken(piece, error)
            if broken is not None:
                yield broken
        decorators = ""


def _describe_broken(piece: str, error: Exception) -> Statement | None:
    """Describe a block that cannot be parsed. Return None if marking can ignore it."""
    python_needed = python_needed_for(error)
    start = DEFINITION_START.match(piece)
    if start is None and python_needed:  # It may have set a variable on the student's machine.
        start = ASSIGNMENT_START.match(piece)
    if start is None:
        return None

    problem = getattr(error, "msg", type(error).__name__)
    line = getattr(error, "text", None) or ""
    return Statement(
        code="",
        binds=frozenset([start[1]]),
        kind=Kind.BROKEN,
        error=f"{problem} in `{line.strip()[:80]}`",
        python_needed=python_needed,
    )


def _split_imports(node: ast.stmt) -> list[ast.stmt]:
    """Give each imported name a statement, so that `import google.colab, math` still gives math."""
    if isinstance(node, ast.Import):
        return [ast.Import([name]) for name in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [name], node.level) for name in node.names]
    return [node]


def _describe(node: ast.stmt) -> Statement:
    code = ast.unparse(node)
    files = frozenset(files_imported_by(code))
    if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
        return Statement(code, frozenset([ANY_NAME]), files, always_binds=False, kind=Kind.IMPORT)

    scope = symtable.symtable(code, "cell", "exec")
    bound = [each for each in scope.get_symbols() if each.is_assigned() or each.is_imported()]
    binds = frozenset(symbol.get_name() for symbol in bound)
    if isinstance(node, ast.Import | ast.ImportFrom):
        # `import a.b` adds to the package `a`, so an earlier `import a.c` is still needed.
        imported = node.names[0]
        adds_to_package = "." in imported.name and not imported.asname
        return Statement(code, binds, files, always_binds=not adds_to_package, kind=Kind.IMPORT)

    nodes = list(ast.walk(node))
    binds -= _comprehension_variables(nodes)
    reads = set(_globals_read(scope, when_called=False))
    reads.update(binds & _augmented_names(nodes))
    reads.update(files)

    is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
    is_compound = hasattr(node, "body")  # Such as `if`, `for` or `try`.
    return Statement(
        code,
        binds=binds,
        reads=frozenset(reads),
        reads_when_called=frozenset(_globals_read(scope, when_called=True)),
        effects=effects_of(node, scope),
        defines=binds & _defined_names(nodes),
        checks=frozenset() if is_definition else _checked_names(nodes),
        always_binds=is_definition or not is_compound,
        kind=Kind.BLANK if is_definition and _is_blank(node) else Kind.OTHER,
    )


def _globals_read(
    scope: symtable.SymbolTable, when_called: bool, inside_function: bool = False
) -> Iterator[str]:
    """Yield the globals that are read inside functions (if `when_called`), or outside them."""
    if inside_function == when_called:
        for symbol in scope.get_symbols():
            if symbol.is_referenced() and symbol.is_global():
                yield symbol.get_name()
    for inner in scope.get_children():
        is_function = inner.get_type() == "function" and inner.get_name() not in COMPREHENSIONS
        yield from _globals_read(inner, when_called, inside_function or is_function)


def _comprehension_variables(nodes: list[ast.AST]) -> set[str]:
    """Return the names that are bound only as the loop variables of comprehensions.

    From Python 3.12, `symtable` lists these as if they belonged to the enclosing scope.
    """
    loop_variables: set[ast.Name] = set()
    for node in nodes:
        if isinstance(node, ast.comprehension):
            loop_variables.update(x for x in ast.walk(node.target) if isinstance(x, ast.Name))

    bound_elsewhere = set(_defined_names(nodes))
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) if node not in loop_variables:
                bound_elsewhere.add(name)
    return {variable.id for variable in loop_variables} - bound_elsewhere


def _augmented_names(nodes: list[ast.AST]) -> Names:
    """Return the names that are changed with `+=` or a similar operator, which also reads them."""
    names = set()
    for node in nodes:
        match node:
            case ast.AugAssign(target=ast.Name(id=name)):
                names.add(name)
    return frozenset(names)


def _defined_names(nodes: list[ast.AST]) -> Names:
    names = set()
    for node in nodes:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
                names.add(name)
    return frozenset(names)


def _checked_names(nodes: list[ast.AST]) -> Names:
    names = set()
    for node in nodes:
        match node:
            case ast.Call(ast.Name(id="check") | ast.Attribute(attr="check"), [ast.Name(id=name)]):
                names.add(name)
    return frozenset(names)


def _is_blank(node: ast.stmt) -> bool:
    """Return whether a statement consists of nothing but docstrings and placeholders."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return all(_is_blank(inner) for inner in node.body)
    return isinstance(node, ast.Pass) or ast.unparse(node).startswith(PLACEHOLDERS)
