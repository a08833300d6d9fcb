"""What a statement may change besides the names that it sets, as far as its text shows."""

import ast
import symtable
from collections.abc import Iterator
from typing import NamedTuple

Names = frozenset[str]


class Effects(NamedTuple):
    now: Names = frozenset()  # as in `table[0] = 1`, `table.clear()` or `zeros_(table)`
    when_called: Names = frozenset()  # the globals that its functions change or set
    on_arguments: bool = False  # whether its functions change what they are given
    passes: Names = frozenset()  # what it gives to the functions that it calls
    same: Names = frozenset()  # names for one object, as after `a = b`


NO_EFFECTS = Effects()


def effects_of(statement: ast.stmt, scope: symtable.SymbolTable) -> Effects:
    altered = set(_altered(statement))
    match statement:
        case ast.Assign([ast.Name(name)], ast.Name(other)):
            return Effects(same=frozenset([name, other]))
        case ast.FunctionDef() | ast.ClassDef():
            at_once: list[ast.AST] = [*statement.decorator_list]
            now = {_root(each) for each in at_once if isinstance(each, ast.Attribute)}
        case _:
            at_once, now = [statement], altered
    symbols = _inner_symbols(scope)
    calls = (node for each in at_once for node in ast.walk(each) if isinstance(node, ast.Call))
    given = (x for call in calls for x in (*call.args, *(each.value for each in call.keywords)))
    changed = [each for each in symbols if each.get_name() in altered or each.is_declared_global()]
    return Effects(
        frozenset(now),
        frozenset(each.get_name() for each in changed if each.is_global()),
        any(each.is_parameter() and each.get_name() != "self" for each in changed),
        frozenset(map(_root, given)),
    )


def _inner_symbols(scope: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    for inner in scope.get_children():
        yield from inner.get_symbols()
        yield from _inner_symbols(inner)


def _altered(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                yield _root(node)
            case ast.Expr(ast.Call(ast.Attribute() as method)):
                yield _root(method)
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [first, *_]) if (
                name == "setattr" or name.endswith("_")
            ):
                yield _root(first)


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
