"""Calling an objective: adding its random numbers to a batch, and checking what it returns."""

import re
from collections.abc import Mapping
from numbers import Number
from typing import Any

import torch
from torch import Tensor

from gentools._devices import send
from gentools.objectives.objective import Batch, Objective
from gentools.runs.history import COLUMNS

# A run logs these itself, so no term of a loss may have one of these names.
RESERVED = (*COLUMNS, "validation", "skipped")


@torch.no_grad()
def add_randomness(objective: Objective, batch: Batch) -> Batch:
    """Call `objective.draw`. New tensors are made on the batch's device unless it says another."""
    with batch["x"].device:
        result = objective.draw(dict(batch))
    if not isinstance(result, Mapping):
        raise ValueError("draw must return the batch, as in: return batch | {'eps': eps}")
    return result


def select_rows(batch: Batch, rows: slice, n: int, device: torch.device) -> Batch:
    """Some `rows` of a batch of `n` items, on the `device`.

    Tensors in float64, such as diffusion times, are not moved. Single numbers stay as they are.
    """

    def select(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: select(key, each) for key, each in value.items()}
        if value is None or isinstance(value, Number) or getattr(value, "ndim", None) == 0:
            return value
        if len(value) != n:
            raise ValueError(f"batch[{name!r}] has {len(value)} rows, and needs one for each item")
        if isinstance(value, Tensor) and value.dtype != torch.float64:
            return send(value[rows], device)
        return value[rows]

    return {name: select(name, value) for name, value in batch.items()}


def loss_terms(losses: Tensor | Mapping[str, Tensor], rows: slice) -> dict[str, Tensor]:
    """What `forward` returned for these `rows`, by name and in fp32. A single loss is "loss"."""
    terms: dict[str, Any] = {"loss": losses}
    if isinstance(losses, Mapping) and losses:
        terms = dict(losses)

    for name, term in terms.items():
        if not isinstance(term, Tensor) or term.shape != (rows.stop - rows.start,):
            found = f"shape {tuple(term.shape)}" if isinstance(term, Tensor) else repr(term)
            raise ValueError(
                f"forward must return one loss for each item, shape (n,), and {name!r} is {found}."
                "\nKeep the batch's axis, as in error.flatten(1).mean(dim=1)."
            )
        is_only_loss = list(terms) == ["loss"]
        starts_with_letter_or_digit = re.fullmatch(r"[^\W_].*", name)
        if not is_only_loss and (name in RESERVED or not starts_with_letter_or_digit):
            raise ValueError(
                f"a term of the loss cannot be called {name!r}. Terms are summed for you, and "
                f"their names begin with a letter or digit and are none of {', '.join(RESERVED)}."
            )
    return {name: term.float() for name, term in terms.items()}


@torch.no_grad()
def summed_losses(objective: Objective, batch: Batch) -> dict[str, float]:
    """Each term of the loss, summed over a whole batch. Nothing is learned."""
    n, device = len(batch["x"]), batch["x"].device
    rows = slice(0, n)
    batch = select_rows(add_randomness(objective, batch), rows, n, device)
    terms = loss_terms(objective(batch), rows)
    return {name: term.sum().item() for name, term in terms.items()}
