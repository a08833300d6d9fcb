"""Muon (Jordan et al. 2024): momentum, with each update evened out across its directions.

A kernel's gradient is mostly a few strong directions. Giving the weak ones as much say makes
each step teach more. torch's own Muon takes no convolutions.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

NARROWEST = 8  # channels; a layer that touches the pixels themselves has fewer, and keeps AdamW


def inner_kernels(network: nn.Module) -> list[Tensor]:
    """The weights that Muon suits."""
    kernels = (layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d))
    return [kernel for kernel in kernels if min(kernel.shape[:2]) >= NARROWEST]


def evened(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values that are pushed toward 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return evened(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(3):  # Newton-Schulz: each round takes a value s to 3.44 s - 4.78 s^3 + 2.03 s^5
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


class Muon(Optimizer):
    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.8})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is None:
                    continue
                if not (state := self.state[kernel]):
                    state["average"] = torch.zeros_like(kernel)
                state["average"].lerp_(kernel.grad, 1 - group["momentum"])
                ahead = kernel.grad.lerp(state["average"], group["momentum"])  # Nesterov's trick
                update = evened(ahead.flatten(1))  # (channels out, channels in * height * width)
                size = max(1, update.shape[0] / update.shape[1]) ** 0.5
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=group["lr"] * size)
