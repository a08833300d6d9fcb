"""Muon (Jordan et al. 2024): momentum, with each update made nearly orthogonal.

The gradient of a weight matrix has a few large singular values and many small ones. Muon makes
them all about equal, so that the weak directions are learned as fast as the strong ones. torch's
own Muon does not take convolutions.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

# A layer with fewer inputs or outputs reads or writes pixels directly. AdamW suits it better.
MIN_CHANNELS = 8


class Muon(Optimizer):
    """The Muon optimiser, for the weights of linear layers and convolutions."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.8})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Update every weight that has a gradient."""
        for group in self.param_groups:
            lr, momentum = group["lr"], group["momentum"]
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state["average"] = torch.zeros_like(weight)
                state["average"].lerp_(weight.grad, 1 - momentum)
                direction = weight.grad.lerp(state["average"], momentum)  # Nesterov momentum

                # A kernel becomes a matrix of shape (outputs, inputs * height * width).
                update = orthogonalise(direction.flatten(1))
                rows, columns = update.shape
                scale = max(1, rows / columns) ** 0.5
                weight.mul_(1 - lr * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=lr * scale)


def orthogonalise(matrix: Tensor) -> Tensor:
    """A matrix with the same singular vectors, and with singular values that are closer to 1."""
    if matrix.shape[0] > matrix.shape[1]:  # the Gram matrix of the shorter side is cheaper
        return orthogonalise(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    # Each Newton-Schulz iteration maps a singular value s to 3.44 s - 4.78 s^3 + 2.03 s^5.
    for _ in range(3):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


def hidden_weights(network: nn.Module) -> list[Tensor]:
    """The weights that Muon should train. They are from the first of these groups that has any:

    1. the layers that the network lists itself, in a method `hidden_layers`,
    2. its 2-D convolutions,
    3. its linear layers and other convolutions.
    """
    modules: list[Any] = list(network.modules())
    listed = [
        layer
        for module in modules
        if hasattr(module, "hidden_layers")
        for layer in module.hidden_layers()
    ]
    convolutions = [each for each in modules if isinstance(each, nn.Conv2d)]
    others = [each for each in modules if isinstance(each, nn.Conv1d | nn.Conv3d | nn.Linear)]

    for layers in listed, convolutions, others:
        distinct = dict.fromkeys(layer.weight for layer in layers)  # layers may share a weight
        weights: list[Tensor] = [
            weight
            for weight in distinct
            if isinstance(weight, nn.Parameter) and min(weight.shape[:2]) >= MIN_CHANNELS
        ]
        if weights:
            return weights
    return []
