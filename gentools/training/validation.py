"""Losses with fixed noise, from which nothing is learned: on held-out items, and as a check."""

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

from gentools._seeds import derive_seed, seeded
from gentools.objectives.objective import Batch, Objective, draw, loss_terms, take
from gentools.parallel import Team
from gentools.training.loader import Loader

AT_ONCE = 2**15  # numbers. The noise depends on it, so it depends on no setting.


@torch.no_grad()
def summed_terms(objective: Objective, batch: Batch) -> dict[str, float]:
    n, device = len(batch["x"]), batch["x"].device
    drawn = take(draw(objective, batch), slice(0, n), n, device)
    terms = loss_terms(objective(drawn), slice(0, n))
    return {name: losses.sum().item() for name, losses in terms.items()}


def validation_loss(objective: Objective, feed: Loader, team: Team) -> float:
    """The mean loss of the feed's rows, with the same noise every time and in every run."""
    parts, total = feed.rows.split(math.ceil(AT_ONCE / math.prod(feed.data.shape))), 0.0
    for index in team.share(len(parts)):
        with seeded(derive_seed(0, "validation", index), feed.device):
            total += sum(summed_terms(objective, feed.batch(parts[index])).values())
    return sum(team.gather(total)) / len(feed.rows)


def try_out(objective: Objective, batch: Batch) -> None:
    """Call it once now, so that a mistake is found before anything is written."""
    try:
        summed_terms(objective.eval(), batch)
    except Exception as error:  # the user's code, which may raise anything
        shapes = ", ".join(f"{name} {tuple(rows.shape)}" for name, rows in batch.items())
        name = type(getattr(objective, "network", objective)).__name__
        message = f"{name} failed on a batch of {shapes}: {error}\n{objective.advice}"
        raise ValueError(message.strip()) from error


def works_channels_last(objective: Objective, batch: Batch) -> bool:
    """That layout convolves faster, but `.view` and 3-D kernels refuse it."""
    try:
        summed_terms(deepcopy(objective).train().to(memory_format=torch.channels_last), batch)
    except (RuntimeError, ValueError):
        return False
    return True


def signature(objective: Objective, feed: Loader, optimiser: Optimizer) -> dict[str, Any]:
    """What code is made of and what it computes, by which a run knows it without storing it."""
    with seeded(0, feed.device):
        terms = summed_terms(deepcopy(objective).train(), feed.batch(feed.rows[[0, -1]]))
        dice = nn.functional.dropout(torch.randn(2**18, device=feed.device)).sum().item()
    parts = f"{objective}\n{type(optimiser).__name__}({optimiser.defaults})"
    layers = re.sub(r" at 0x\w+", "", parts).splitlines()
    return {"torch": str(torch.__version__), "layers": layers, "dice": dice, "terms": terms}


def require_same(then: Mapping[str, Any], now: Mapping[str, Any], *, strict: bool) -> None:
    if difference := _difference(then, now):
        said = f"this run was started with another network, or other code: {difference}."
        if strict:
            raise ValueError(f"{said}\nTrain into a new folder, or turn strict off to carry on.")
        warnings.warn(said, stacklevel=3)


def _difference(then: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """How two signatures of the same weights differ, as far as they can be compared."""
    if then["torch"] == now["torch"] and then["layers"] != now["layers"]:
        lines = [line for line in ndiff(then["layers"], now["layers"]) if line[0] in "-+"]
        old, new = (next((x[1:].strip() for x in lines if x[0] == s), "nothing") for s in "-+")
        return f"it had {old} where this has {new}"
    if math.isclose(then["dice"], now["dice"], abs_tol=0.1):  # the random numbers are the same
        for name in sorted({*then["terms"], *now["terms"]}):
            old, new = (each["terms"].get(name, 0.0) for each in (then, now))
            if abs(old - new) > 1e-4 * abs(old) + 1e-7:
                return f"with the same weights and noise, its {name} was {old:.5g}, not {new:.5g}"
    return None
