"""An exponential moving average (EMA) of the weights, which samples better than the weights do."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from gentools._arguments import choose

# The share of the old average that update n = 1, 2, ... keeps.
KINDS: dict[str, Callable[[int, float, float], float]] = {
    # Remembers the random starting weights for about 1 / (1 - decay) updates.
    "fixed": lambda n, decay, gamma: decay,
    # Forgets quickly at first, then settles at `decay`.
    "warmup": lambda n, decay, gamma: min(decay, (1 + n) / (10 + n)),
    # Weights update i by i**gamma, so its window grows with the run (Karras et al. 2024).
    "power": lambda n, decay, gamma: (1 - 1 / n) ** (gamma + 1),
}


class EMA:
    """Holds `self.network`, a frozen fp32 copy of a network that trails behind the original."""

    def __init__(
        self, network: nn.Module, kind: str = "power", *, decay: float = 0.999, gamma: float = 16.97
    ) -> None:
        if not (0 <= decay < 1 and gamma >= 0):
            raise ValueError(f"an EMA needs 0 <= decay < 1 and gamma >= 0, not {decay} and {gamma}")
        rule = choose("EMA", kind, KINDS)
        self._kept: Callable[[int], float] = lambda n: rule(n, decay, gamma)
        # In half precision, a change of one part in a thousand would round away to nothing.
        self.network = deepcopy(network).float().eval().requires_grad_(False)
        self.updates = 0

    @torch.no_grad()
    def update(self, network: nn.Module) -> None:
        """Move the average toward the current weights. Buffers are copied, not averaged."""
        self.updates += 1
        kept = self._kept(self.updates)
        for average, weight in zip(self.network.parameters(), network.parameters(), strict=True):
            average.lerp_(weight.float(), 1 - kept)
        for copy, buffer in zip(self.network.buffers(), network.buffers(), strict=True):
            copy.copy_(buffer)

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.network.state_dict(), "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["weights"])
        self.updates = state["updates"]
