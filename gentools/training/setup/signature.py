"""A fingerprint of the user's modules: their layers, and their loss on a fixed batch.

A run stores no code. With this it can still tell when it is resumed with different code.
"""

import math
import re
import warnings
from collections.abc import Mapping
from copy import deepcopy
from difflib import ndiff
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from gentools._seeds import seeded
from gentools.objectives import Objective
from gentools.training.loader import Loader
from gentools.training.losses import summed_losses


def signature(objective: Objective, loader: Loader, optimiser: Optimizer) -> dict[str, Any]:
    """The fingerprint of an objective with its present weights, and of its optimiser."""
    with seeded(0, loader.device):
        terms = summed_losses(deepcopy(objective).train(), loader.example())
        # Devices give different random numbers for one seed. This sum shows whether two agree.
        random_numbers = nn.functional.dropout(torch.randn(2**18, device=loader.device))
    printed = f"{objective}\n{type(optimiser).__name__}({optimiser.defaults})"
    without_addresses = re.sub(r" at 0x\w+", "", printed)
    return {
        "torch": str(torch.__version__),
        "layers": without_addresses.splitlines(),
        "random_sum": random_numbers.sum().item(),
        "terms": terms,
    }


def require_same_code(stored: Mapping[str, Any], now: Mapping[str, Any], *, strict: bool) -> None:
    """Refuse two signatures that differ. If not `strict`, only warn."""
    difference = _changed_layer(stored, now) or _changed_loss(stored, now)
    if difference is None:
        return
    message = f"this run was started with another network, or other code: {difference}."
    if strict:
        raise ValueError(f"{message}\nTrain into a new folder, or turn strict off to continue.")
    warnings.warn(message, stacklevel=4)


def _changed_layer(stored: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """The first layer that differs. Only compared within one version of torch."""
    if stored["torch"] != now["torch"] or stored["layers"] == now["layers"]:
        return None
    lines = list(ndiff(stored["layers"], now["layers"]))
    old = next((line[1:].strip() for line in lines if line.startswith("-")), "nothing")
    new = next((line[1:].strip() for line in lines if line.startswith("+")), "nothing")
    return f"it had {old} where this has {new}"


def _changed_loss(stored: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """The first term of the loss that differs, if both were computed with the same noise."""
    if not math.isclose(stored["random_sum"], now["random_sum"], abs_tol=0.1):
        return None
    for name in sorted(stored["terms"].keys() | now["terms"].keys()):
        old, new = stored["terms"].get(name, 0.0), now["terms"].get(name, 0.0)
        if abs(old - new) > 1e-4 * abs(old) + 1e-7:
            return f"with the same weights and noise, its {name} was {old:.5g}, not {new:.5g}"
    return None
