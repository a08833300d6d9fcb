"""A pretend second device, on which code fails as it would on a GPU. The CPU does the sums."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

DEVICE = torch.device("cpu", 1)
# Their first argument says where the result is, and the others may be anywhere.
FOLLOW_THE_FIRST = {"__getitem__", "__setitem__", "__set__", "copy_", "new_tensor"}
FOLLOW_THE_FIRST |= {"view_as", "expand_as", "reshape_as", "_has_compatible_shallow_copy_type"}


class WrongDevice(Exception):
    pass


class Elsewhere(TorchFunctionMode):
    """Inside it, a tensor that is moved to DEVICE stays apart from those that are not."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = func.__name__, kwargs or {}
        if func == Tensor.device.__get__ and _is_there(args[0]):
            return DEVICE
        there = _destination(name, list(_leaves([args, kwargs])))
        result = func(*args, **kwargs)
        if name in ("to", "cpu", "type_as") and _is_there(result) != there:
            result = result.clone()
        for each in _leaves(result):
            if there and isinstance(each, Tensor):
                each.untyped_storage().elsewhere = True  # type: ignore[attr-defined]
        return result


def _destination(name: str, arguments: list[Any]) -> bool:
    """Whether the result is on DEVICE. A single number on the CPU goes with anything."""
    tensors = [each for each in arguments if isinstance(each, Tensor)]
    there = [each for each in tensors if _is_there(each)]
    named = [each for each in arguments if isinstance(each, torch.device | str)]
    if devices := {str(each) for each in named} & {"cpu", str(DEVICE)}:
        return str(DEVICE) in devices
    if name in ("to", "cpu", "type_as"):
        return name != "cpu" and _is_there(tensors[-1])
    if name == "__getitem__" and not _is_there(tensors[0]) and any(t.ndim for t in there):
        raise WrongDevice("a tensor on the CPU is indexed by one on the GPU")
    if name in FOLLOW_THE_FIRST:
        return _is_there(tensors[0])
    if there and name in ("numpy", "__array__"):
        raise WrongDevice("NumPy cannot read a tensor there")
    if there and any(each.ndim and not _is_there(each) for each in tensors):
        raise WrongDevice("a tensor on the CPU meets one on the GPU")
    return bool(there)


def _is_there(tensor: Tensor) -> bool:
    """Storage carries the mark, so that views and parameters inherit it."""
    return hasattr(tensor.untyped_storage(), "elsewhere")


def _leaves(nest: Any) -> Iterator[Any]:
    if isinstance(nest, tuple | list | dict):
        for each in nest.values() if isinstance(nest, dict) else nest:
            yield from _leaves(each)
    else:
        yield nest
