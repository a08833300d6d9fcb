"""Split Python source into top-level statements, and find those that a definition needs."""

import ast
import symtable
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple


class Statement(NamedTuple):
    """One top-level statement, with the global names that it sets and those that it reads."""

    node: ast.stmt
    text: str
    defines: frozenset[str]
    reads: frozenset[str]

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)


def split_statements(source: str) -> list[Statement]:
    """Return the top-level statements of `source`. Each imported name gets a statement."""
    lines = source.split("\n")
    statements = []
    for node in ast.parse(source).body:
        for text in _texts(node, lines):
            table = symtable.symtable(text, "<statement>", "exec")
            defines = frozenset(
                symbol.get_name()
                for symbol in table.get_symbols()
                if symbol.is_assigned() or symbol.is_imported()
            )
            statements.append(Statement(node, text, defines, frozenset(_globals_read(table))))
    return statements


def needed_statements(
    names: Collection[str], statements: Sequence[Statement], skip: Collection[str] = ()
) -> list[Statement]:
    """Return the statements that define `names`, and all that those need, in their order.

    The names in `skip` count as defined already.
    """
    needed: set[str] = set()
    waiting = set(names).difference(skip)
    while waiting:
        name = waiting.pop()
        needed.add(name)
        for statement in statements:
            if name in statement.defines:
                waiting |= statement.reads.difference(needed, skip)
    return [statement for statement in statements if statement.defines & needed]


def join_statements(statements: Sequence[Statement]) -> str:
    """Return the statements as the text of a module, with each import once and at the top."""
    imports = dict.fromkeys(each.text for each in statements if each.is_import)
    blocks = [each.text for each in statements if not each.is_import]
    if imports:
        blocks.insert(0, "\n".join(imports))
    return "\n\n\n".join(blocks) + "\n"


def _texts(node: ast.stmt, lines: list[str]) -> Iterator[str]:
    """Yield the text of a statement. A function or a class keeps its layout and comments."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield ast.unparse(ast.Import([alias]))
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield ast.unparse(ast.ImportFrom(node.module, [alias], node.level))
    elif isinstance(node, ast.FunctionDef | ast.ClassDef):
        start = min(each.lineno for each in (node, *node.decorator_list))
        yield "\n".join(lines[start - 1 : node.end_lineno])
    else:
        yield ast.unparse(node)


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and symbol.is_global():
            yield symbol.get_name()
    for inner_scope in table.get_children():
        yield from _globals_read(inner_scope)
