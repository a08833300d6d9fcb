"""Every small change to a function: an operator, a constant, an argument, an axis or a call."""

import ast
import copy
import inspect
import textwrap

OPERATORS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add, ast.Div],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div, ast.Mod],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr, ast.BitXor],
    ast.BitOr: [ast.BitAnd, ast.BitXor],
}
RELATIONS = ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq
FAMILIES = [
    {"sum", "mean", "prod"},
    {"min", "max"},
    {"any", "all"},
    {"sin", "cos"},
    {"exp", "log", "sqrt", "square", "abs"},
    {"round", "floor", "ceil"},
    {"cumprod", "cumsum"},
    {"softmax", "log_softmax"},
    {"real", "imag"},
    {"float", "half", "long"},
    {"uint8", "int64", "float32"},
    {"values", "indices"},
]


def mutants(function):
    """Yield the source of each mutant of `function`, with the function that it defines."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if ast.get_docstring(tree):
        del tree.body[0]
    named = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    stored = (node.id for node in named if isinstance(node.ctx, ast.Store))
    variables = {*stored, *(each.arg for each in tree.args.args)}
    sources = set()
    for place, node in enumerate(ast.walk(tree)):
        for other in _in_place_of(node, variables):
            sources.add(ast.unparse(_replaced(tree, place, other)))
    for source in sorted(sources - {ast.unparse(tree)}):
        exec(source, names := dict(function.__globals__))
        yield source, names[function.__name__]


def _replaced(tree, place, other):
    tree = copy.deepcopy(tree)
    target = list(ast.walk(tree))[place]

    class Replacing(ast.NodeTransformer):
        def visit(self, node):
            return other if node is target else self.generic_visit(node)

    return Replacing().visit(tree)


def _in_place_of(node, variables):
    match node:
        case ast.BinOp(left, operator, right):
            yield from (ast.BinOp(left, kind(), right) for kind in OPERATORS[type(operator)])
            yield from (left, right)
            if not isinstance(operator, ast.Add | ast.Mult | ast.BitAnd | ast.BitOr):
                yield ast.BinOp(right, operator, left)
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Compare(left, _, others):
            yield from (ast.Compare(left, [kind()], others) for kind in RELATIONS)
        case ast.Constant(int() | float() as number):
            changed = {number + 1, number - 1, 2 * number}
            yield from (ast.UnaryOp(ast.USub(), ast.Constant(-x)) for x in changed if x < 0)
            yield from (ast.Constant(each) for each in changed if each >= 0)
            if isinstance(number, float):
                yield ast.Constant(1.01 * number)
        case ast.Name(name, ast.Load()) if name in variables:
            yield from (ast.Name(other, ast.Load()) for other in variables)
        case ast.Attribute(value, name):
            family = next((each for each in FAMILIES if name in each), ())
            yield from (ast.Attribute(value, other, ast.Load()) for other in family)
            if name in ("T", "real"):
                yield value
        case ast.Call(callee, arguments, keywords):
            yield from arguments[:1]
            if isinstance(callee, ast.Attribute):
                yield callee.value
            yield ast.Call(callee, arguments[::-1], keywords)
            yield ast.Call(callee, arguments, [])
        case ast.IfExp(_, this, that):
            yield from (this, that)
        case ast.Expr():
            yield ast.Pass()
