"""Libraries that only some features need."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def import_extra(module: str, purpose: str) -> ModuleType:
    """Import `module`, or say what to install."""
    if find_spec(module) is None:
        package = module.replace("_", "-")
        raise ValueError(f"{purpose} needs {package}. Run: python -m pip install {package}")
    return import_module(module)
