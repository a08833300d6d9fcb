"""Call an answer once, and note what it returned and what else it did."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gentools._seeds import derive_seed, seeded
from gentools.course.elsewhere import DEVICE, Elsewhere, WrongDevice

Inputs = Callable[[torch.Generator], Sequence[Any]]


class Trial(NamedTuple):
    result: Any
    changed: set[int]  # the places of the tensors among the inputs that it changed
    gradients: Tensor | None
    drew: bool  # random numbers from torch


def draw(inputs: Inputs, seed: int) -> list[Any]:
    """The same inputs for every answer, even where a layer draws its own weights."""
    with seeded(derive_seed(seed, "inputs", 0)):
        return list(inputs(torch.Generator().manual_seed(seed)))


def run(call: Callable[..., Any], inputs: list[Any], luck: int, differentiable: bool) -> Trial:
    """`luck` seeds whatever the answer draws. The notebook's own generators are left alone."""
    before = {n: each.detach().clone() for n, each in enumerate(inputs) if isinstance(each, Tensor)}
    with seeded(luck), torch.enable_grad():
        state, result = torch.get_rng_state(), call(*inputs)
        drew = not torch.equal(state, torch.get_rng_state())
        gradients = _gradients(result, inputs) if differentiable else None
    changed = {place for place in before if not torch.equal(before[place], inputs[place])}
    return Trial(result, changed, gradients, drew)


def run_elsewhere(call: Callable[..., Any], inputs: list[Any]) -> None:
    """Raises WrongDevice if it could not run with its inputs on a GPU."""
    try:
        with seeded(0), torch.enable_grad(), Elsewhere():
            call(*(x.to(DEVICE) if isinstance(x, Tensor | nn.Module) else x for x in inputs))
    except WrongDevice:
        raise
    except Exception:  # it ran on the CPU, so the pretence is at fault
        return


def _gradients(result: Any, inputs: list[Any]) -> Tensor | None:
    """Of a weighted sum of the results, by the inputs and parameters that ask for one."""
    groups = (each.parameters() if isinstance(each, nn.Module) else [each] for each in inputs)
    sources, outputs = (
        [each for each in things if isinstance(each, Tensor) and each.requires_grad]
        for things in (
            [each for group in groups for each in group],
            result if isinstance(result, tuple | list) else [result],
        )
    )
    if not outputs:
        return None
    weights = [torch.linspace(1, 2, each.numel()).to(each).view(each.shape) for each in outputs]
    gradients = torch.autograd.grad(outputs, sources, weights, materialize_grads=True)
    return torch.cat([each.flatten() for each in gradients])
