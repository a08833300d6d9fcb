"""Programs and handouts that were written for a released version can still call what they call.

`promised.txt` has a line for each public name and each name that a lesson imports, with its
arguments. A release adds to it, and nothing is ever taken out.
"""

import ast
import inspect
from importlib import import_module
from pathlib import Path

import nbformat
from IPython.core.inputtransformer2 import TransformerManager

from gentools._places import NOTEBOOKS

LINES = Path(__file__).with_name("promised.txt").read_text(encoding="utf-8").splitlines()
PROMISED = {(module, name): arguments for module, name, *arguments in map(str.split, LINES)}


def parameters(module, name):
    thing = getattr(import_module(module), name)
    every = inspect.signature(thing).parameters.values() if callable(thing) else []
    return [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def spelled(parameter):
    """`*name` is given by keyword alone, and `name=` may be left out."""
    star = "*" if parameter.kind == parameter.KEYWORD_ONLY else ""
    return star + parameter.name + ("" if parameter.default is parameter.empty else "=")


def imported_by_lessons():
    for path in NOTEBOOKS.glob("*.ipynb"):
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        code = "\n".join(TransformerManager().transform_cell(cell.source) for cell in cells)
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gentools"):
                yield from ((node.module, alias.name) for alias in node.names)


def test_a_promised_name_keeps_its_arguments_and_needs_no_more():
    for (module, name), then in PROMISED.items():
        now = [spelled(each) for each in parameters(module, name)]
        kept, added = now[: len(then)], now[len(then) :]
        assert kept == then, f"{module}.{name} has changed; new arguments go last"
        assert all(each.endswith("=") for each in added), f"{module}.{name} needs more"


def test_whatever_a_lesson_imports_is_promised():
    imported = set(imported_by_lessons())
    assert ("gentools.course", "check") in imported
    assert imported - PROMISED.keys() == set()


def test_every_public_name_is_promised():
    exported = {
        (module, name)
        for module in {module for module, _ in PROMISED}
        for name in getattr(import_module(module), "__all__", [])
    }
    assert ("gentools.diffusion", "ddim") in exported
    assert exported - PROMISED.keys() == set()
