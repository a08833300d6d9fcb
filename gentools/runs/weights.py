"""For fine-tuning: load weights that other code has saved, and hold parts of them still."""

import pickle
import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from gentools.models.lora import is_lora, merged

# The weights that a LoRA or a control branch adds, and what it puts in the names of the others.
ADAPTER = re.compile(r"\b(lora_[AB]|control_in|control_out)\.")
ADAPTED = re.compile(r"\b(base_layer|locked_copy)\.")
NESTS = ("ema_model_state_dict", "model_state_dict", "state_dict")  # the first one found is used


class Mismatch(NamedTuple):
    """The keys that were not loaded."""

    missing: list[str]  # the network has them, and the file does not
    unexpected: list[str]  # the file has them, and the network does not
    misshapen: list[str]  # both have them, in different shapes

    def __str__(self) -> str:
        reports = [
            f"{len(keys)} {kind} ({', '.join(keys[:3])}{', ...' * (len(keys) > 3)})"
            for kind, keys in self._asdict().items()
            if keys
        ]
        return "; ".join(reports) or "every key matches"


def load_weights(
    network: nn.Module, path: str | Path, *, strict: bool = True, key: str | None = None
) -> Mismatch:
    """Load a `.safetensors` file, or one from `torch.save`. No code in the file is ever run.

    The weights may be nested under `key`, by default one of `NESTS`. Unless every key matches,
    nothing is loaded. With `strict=False`, those that match are.
    """
    path = Path(path).expanduser()
    return load_tensors(network, tensors_in(path, key), path, strict=strict)


def load_tensors(
    network: nn.Module, theirs: Mapping[str, Tensor], path: str | Path, *, strict: bool
) -> Mismatch:
    ours = network.state_dict()
    theirs = _renamed(theirs if any(map(is_lora, ours)) else merged(theirs), ours)
    fitting = {n: t for n, t in theirs.items() if n in ours and t.shape == ours[n].shape}
    mismatch = Mismatch(
        missing=[name for name in ours if name not in theirs and not ADAPTER.search(name)],
        unexpected=[name for name in theirs if name not in ours],
        misshapen=[name for name in ours if name in theirs and name not in fitting],
    )
    if not fitting:
        raise ValueError(f"nothing in {path} fits this network: {mismatch}")
    if strict and any(mismatch):
        raise ValueError(
            f"{path} does not fit this network: {mismatch}.\n"
            "To load only the keys that match, turn strict off."
        )
    if broken := [name for name, tensor in fitting.items() if tensor.isnan().any()]:
        raise ValueError(f"{path} has NaN in {broken[0]}; use an earlier checkpoint")
    network.load_state_dict(fitting, strict=False)
    return mismatch


def _renamed(theirs: Mapping[str, Tensor], ours: Collection[str]) -> dict[str, Tensor]:
    """Under our names. A layer that we have adapted takes their plain one, if that is all."""
    plain = {ADAPTED.sub("", _unwrapped(name)): name for name in ours}
    names = plain | {_unwrapped(name): name for name in ours}
    return {names.get(_unwrapped(name), name): tensor for name, tensor in theirs.items()}


def _unwrapped(name: str) -> str:
    """DDP puts `module.` before every key, and `torch.compile` adds `_orig_mod.`."""
    return re.sub(r"^(module\.)+", "", name.replace("_orig_mod.", ""))


def tensors_in(path: Path, key: str | None = None) -> dict[str, Tensor]:
    found = _read(path)
    if not isinstance(found, Mapping):
        raise ValueError(f"{path} holds a {type(found).__name__}, not a state_dict")
    if key is None and {"network", "ema", "optimiser"} <= found.keys():  # a checkpoint of our own
        found = found["ema"]["weights"]
    names = ", ".join(map(str, list(found)[:8]))
    for nest in NESTS if key is None else (key,):
        if isinstance(found.get(nest), Mapping):
            found = found[nest]
            break
        if flat := {n: t for n, t in found.items() if str(n).startswith(f"{nest}.")}:
            found = {n.removeprefix(f"{nest}."): t for n, t in flat.items()}  # as safetensors must
            break
    else:
        if key is not None:
            raise ValueError(f"{path} has no weights under {key!r}; it has {names}")
    tensors = {str(name): value for name, value in found.items() if isinstance(value, Tensor)}
    if not tensors:
        raise ValueError(f"{path} has no weights at its top or under {NESTS}; it has {names}")
    return tensors


def _read(path: Path) -> object:
    with path.open("rb") as file:
        try:
            if path.suffix.lower() == ".safetensors":
                return safetensors.torch.load(file.read())
            return torch.load(file, "cpu", weights_only=True)
        except Exception as error:  # a damaged file can fail in any way
            if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
                raise ValueError(
                    f"{path} holds objects as well as tensors, so opening it could run code.\n"
                    "Where it was made, save only network.state_dict()."
                ) from error
            raise ValueError(f"{path} is damaged, or is not a file of weights") from error


def freeze(network: nn.Module, *parts: str) -> None:
    """Stop training the parts with these names, such as "down" or "*.norm", or else all."""
    for parameter in _parameters(network, parts):
        parameter.requires_grad_(False)


def unfreeze(network: nn.Module, *parts: str) -> None:
    """Train the parts with these names again, or else all."""
    for parameter in _parameters(network, parts):
        parameter.requires_grad_(True)


def frozen_names(network: nn.Module) -> list[str]:
    return [name for name, parameter in network.named_parameters() if not parameter.requires_grad]


def _parameters(network: nn.Module, parts: tuple[str, ...]) -> list[nn.Parameter]:
    named, found = dict(network.named_parameters()), []
    for part in parts or ("*",):
        inside = [named[name] for name in named if fnmatchcase(f"{name}.", f"{part}.*")]
        if not inside:
            known = ", ".join(dict.fromkeys(name.split(".")[0] for name in named))
            raise ValueError(f"the network has no part {part!r}; its parts are {known}")
        found += inside
    return found
