"""Imports point one way, and the slow libraries load only when they are used."""

import ast
import subprocess
import sys

import pytest

from gentools._places import PACKAGE

LAYERS = [
    {"diffusion", "data", "parallel"},
    {"models"},
    {"interop", "runs"},
    {"objectives"},
    {"training"},
    {"evaluation"},
    {"course", "viz"},
    {"cli"},
]


def imports(package, *, on_import=False):
    """Every name that it imports anywhere, or only those at the top of its files."""
    for path in (PACKAGE / package).rglob("*.py"):
        tree = ast.parse(path.read_bytes())
        for node in tree.body if on_import else ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path.name} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def loaded_by(program):
    report = f"{program}; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", report], text=True).split())


def test_every_package_imports_only_from_layers_below_its_own():
    height = {package: i for i, layer in enumerate(LAYERS) for package in layer}
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == height.keys()
    for package in height:
        used = {name.split(".")[1] for name in imports(package) if name.startswith("gentools.")}
        above = {other for other in used - {package} if height.get(other, -1) >= height[package]}
        assert not above, f"{package} imports {above}"


@pytest.mark.parametrize("package", ["diffusion", "models"])
def test_the_mathematics_needs_only_torch_and_einops(package):
    libraries = {name.split(".")[0] for name in imports(package, on_import=True)}
    assert {"torch"} <= libraries - sys.stdlib_module_names <= {"gentools", "torch", "einops"}


def test_imports_are_found_in_subpackages_and_inside_functions():
    assert "gentools.training.ema.KINDS" in imports("viz")  # only an explorer imports it
    assert "diffusers.UNet2DModel" in {*imports("models")} - {*imports("models", on_import=True)}


@pytest.mark.slow
def test_training_and_scoring_load_no_plotting_or_slow_library():
    loaded = loaded_by("import gentools.training, gentools.evaluation, gentools.interop")
    assert not loaded & {"diffusers", "torchmetrics", "matplotlib", "IPython", "ipywidgets"}


def test_help_does_not_wait_for_torch():
    assert "torch" not in loaded_by("import gentools.cli")
