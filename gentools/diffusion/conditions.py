"""Conditions: what a network is given about an item, such as its class, a sketch or a caption.

A condition is a named tensor with one row for each item. The class is named `label`, and a bare
tensor means the class.

Classifier-free guidance needs a way to leave a condition out, which is called dropping it:

- A dropped label is `ANY_CLASS`, and a dropped caption is an empty one.
- For any other condition, 0 and False may be real values. So `NAME` comes with a boolean mask
  `NAME_given`, of shape (n,). A dropped row is filled with zeros, and its mask is False.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

Condition = Tensor | Mapping[str, Tensor] | None

ANY_CLASS = -1  # the label that asks for no class in particular


def mask_name(name: str) -> str:
    """The name of the mask that says which rows of the condition `name` are given."""
    return f"{name}_given"


def named(condition: Condition) -> dict[str, Tensor]:
    """The same conditions as a new dictionary, whichever form they came in."""
    if isinstance(condition, Tensor):
        return {"label": condition}
    return dict(condition or {})


def dropped(condition: Condition) -> Condition:
    """The same conditions with every row dropped. The label is simply left out."""
    others = {name: rows for name, rows in named(condition).items() if name != "label"}
    return {name: torch.zeros_like(rows) for name, rows in others.items()} or None


def drop_at_random(conditions: Mapping[str, Tensor], n: int, rate: float) -> dict[str, Tensor]:
    """Drop all the conditions of each of `n` items with probability `rate`.

    The network so learns the unconditional prediction that guidance compares with. If there are
    several conditions, each is also dropped alone with the same probability, so that the network
    learns to work with only some of them.
    """
    if not conditions:
        return {}
    masks = {mask_name(name) for name in conditions}
    names = [name for name in conditions if name not in masks]

    kept = dict(conditions)
    drop_all = torch.rand(n) < rate
    for name in names:
        drop = drop_all
        if len(names) > 1:
            drop = drop_all | (torch.rand(n) < rate)
        rows = conditions[name]
        blank = ANY_CLASS if name == "label" else 0
        kept[name] = rows.masked_fill(drop.view(n, *[1] * (rows.ndim - 1)), blank)
        if mask_name(name) in conditions:
            kept[mask_name(name)] = conditions[mask_name(name)] & ~drop
    return kept


def guidance_scale(asked: float | None, default: float, *, possible: bool) -> float:
    """The guidance scale to sample with: the one that was `asked` for, or else the `default`.

    Guidance is `possible` if the model has also learned to predict without its conditions. Other
    models take only the scale 1, which means no guidance.
    """
    if asked is None:
        return default if possible else 1
    if not math.isfinite(asked):
        raise ValueError(f"guidance must be a finite number, not {asked}")
    if asked != 1 and not possible:
        raise ValueError("guidance needs a model trained with labels and with label dropout")
    return asked
