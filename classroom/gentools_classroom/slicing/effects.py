"""Side effects: which objects a statement may change, as far as its text shows.

Giving a name a new value is not a side effect here. `table[0] = 1` and `table.clear()` are.
"""

import ast
import symtable
from collections.abc import Iterator
from typing import NamedTuple

Names = frozenset[str]


class Effects(NamedTuple):
    """The side effects that one top-level statement may have.

    Attributes:
        changes: The objects that it changes as it runs, as `zeros_(table)` changes `table`.
        changes_when_called: The globals that the functions in it change or assign.
        changes_arguments: Whether the functions in it change an argument that they are given.
        arguments: The objects that it passes to the functions that it calls.
        aliases: Names that refer to one object after it has run, as after `a = b`.
    """

    changes: Names = frozenset()
    changes_when_called: Names = frozenset()
    changes_arguments: bool = False
    arguments: Names = frozenset()
    aliases: Names = frozenset()


NO_EFFECTS = Effects()


def effects_of(statement: ast.stmt, scope: symtable.SymbolTable) -> Effects:
    """Return the side effects of a top-level statement. `scope` is its symbol table."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name(id=other)):
            return Effects(aliases=frozenset([name, other]))

    changed_anywhere = set(_changed_objects(statement))
    runs_now: list[ast.AST]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        # Only the decorators run now. One like `@registry.add` may change `registry`.
        runs_now = list(statement.decorator_list)
        changes = {_root_name(node) for node in runs_now if isinstance(node, ast.Attribute)}
    else:
        runs_now = [statement]
        changes = changed_anywhere

    changed_inside = [
        symbol
        for symbol in _inner_symbols(scope)
        if symbol.get_name() in changed_anywhere or symbol.is_declared_global()
    ]
    changed_globals = {symbol.get_name() for symbol in changed_inside if symbol.is_global()}
    changed_parameters = {symbol.get_name() for symbol in changed_inside if symbol.is_parameter()}
    return Effects(
        changes=frozenset(changes),
        changes_when_called=frozenset(changed_globals),
        changes_arguments=bool(changed_parameters - {"self"}),
        arguments=frozenset(name for node in runs_now for name in _arguments_in(node)),
    )


def _inner_symbols(scope: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    """Yield the symbols of every function and class inside `scope`, at any depth."""
    for inner in scope.get_children():
        yield from inner.get_symbols()
        yield from _inner_symbols(inner)


def _changed_objects(statement: ast.stmt) -> Iterator[str]:
    """Yield the name of each object that any part of the statement seems to change in place."""
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                yield _root_name(node)
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                # A method whose result is not used must have been called for its side effect.
                yield _root_name(method)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[first, *_]):
                # In torch, the name of a function that works in place ends with an underscore.
                if name == "setattr" or name.endswith("_"):
                    yield _root_name(first)


def _arguments_in(tree: ast.AST) -> Iterator[str]:
    """Yield the name of each object that is passed to a call."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            for argument in node.args:
                yield _root_name(argument)
            for keyword in node.keywords:
                yield _root_name(keyword.value)


def _root_name(node: ast.AST) -> str:
    """Return `a` for an expression like `a.b[0].c`, or "" if it does not start with a name."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
