"""The optimisers, and how their learning rate rises and falls over a run."""

import math
from collections.abc import Callable, Iterable

from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from gentools._arguments import choose
from gentools.training.muon import Muon, inner_kernels

OPTIMISERS = ("adamw", "muon")
MUON_RATE = 3  # as a multiple of AdamW's

# Each falls from 1 as its argument goes from 0 to 1.
DECAYS: dict[str, Callable[[float], float]] = {
    "cosine": lambda u: (1 + math.cos(math.pi * u)) / 2,
    "linear": lambda u: 1 - u,
    "step": lambda u: 1.0 if u < 0.5 else 0.1 if u < 0.75 else 0.01,
}


def make_optimisers(
    network: nn.Module, kind: str, lr: float, weight_decay: float
) -> dict[str, Optimizer]:
    """By their names in a checkpoint. Muon takes the inner kernels, and AdamW all the rest."""
    kernels = inner_kernels(network) if kind == "muon" else []
    adamw = make_optimiser(network, lr, weight_decay, besides=kernels)
    muon = {"muon": Muon(kernels, MUON_RATE * lr, weight_decay)} if kernels else {}
    return {"optimiser": adamw, **muon}


def make_optimiser(
    network: nn.Module, lr: float, weight_decay: float, besides: Iterable[Tensor] = ()
) -> AdamW:
    """Weight decay acts on matrices and kernels, not on biases, norms or embedding tables."""
    tables = {layer.weight for layer in network.modules() if isinstance(layer, nn.Embedding)}
    taken = set(besides)
    mine = [weights for weights in network.parameters() if weights not in taken]
    matrices = [weights for weights in mine if weights.ndim >= 2 and weights not in tables]
    others = [weights for weights in mine if weights.ndim < 2 or weights in tables]
    groups = [
        {"params": matrices, "weight_decay": weight_decay},
        {"params": others, "weight_decay": 0.0},
    ]
    # Shorter memories than Adam's usual (0.9, 0.999), which suit runs of a few thousand steps.
    return AdamW(groups, lr=lr, betas=(0.8, 0.95), fused=True)


def step_if(optimiser: Optimizer, wanted: Tensor) -> None:
    """Reading `wanted` means waiting for the GPU, so fused AdamW is left to read it there."""
    if isinstance(optimiser, AdamW) and not wanted.is_mps:
        optimiser.found_inf = (~wanted).float()  # type: ignore[attr-defined]  # as GradScaler does
        optimiser.step()
    elif wanted:
        optimiser.step()


def rate_factor(progress: float, *, warmup: float, decay: str, floor: float) -> float:
    """The share of the peak rate to use when `progress`, from 0 to 1, of the budget is spent.

    It climbs from `floor` to 1 during the first `warmup` of the budget, then decays to `floor`.
    """
    fall = choose("decay", decay, DECAYS)
    if progress >= 1:
        return floor
    height = progress / warmup if progress < warmup else fall((progress - warmup) / (1 - warmup))
    return floor + (1 - floor) * height


def scale_rates(optimiser: Optimizer, factor: float) -> None:
    """Set each group's rate to `factor` times the rate that it was made with."""
    for group in optimiser.param_groups:
        group["lr"] = factor * group.setdefault("initial_lr", group["lr"])
