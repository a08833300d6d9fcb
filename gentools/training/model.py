"""A trained network, together with what it takes to sample from it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gentools._arguments import require_count
from gentools.diffusion import Clipped, Denoiser, Guided, State, trajectory
from gentools.training.config import RunConfig

Label = int | Sequence[int] | Tensor | None

MOST_NUMBERS = 2**30  # in one call's samples, which makes 4 GiB


class Model:
    """Get one from `Training.model` or `load_model`.

    Both ways to sample take a `label` (one class, or several to cycle through, by default all)
    and a `guidance` scale (by default 1.5 for pictures with classes, and otherwise off). Further
    options, such as `sampler`, `steps` and `seed`, go to `gentools.diffusion.trajectory`.
    """

    def __init__(self, network: nn.Module, config: RunConfig) -> None:
        self.denoiser = config.make_denoiser(network)
        self.shape = config.shape
        self.classes = config.classes
        self._pictures = len(self.shape) == 3
        self._steps = min(20, config.settings.timesteps)
        self._guidable = bool(self.classes) and config.settings.label_dropout > 0

    def sample(
        self,
        n: int,
        label: Label = None,
        *,
        guidance: float | None = None,
        batch_size: int | None = None,
        **options: Any,
    ) -> tuple[Tensor, Tensor | None]:
        """`n` new items and the labels that they were asked to have, both on the CPU."""
        if batch_size is None:
            batch_size = max(1, 2**17 // math.prod(self.shape))
        require_count("batch_size", batch_size)
        labels = self._labels(n, label)
        items = torch.empty(n, *self.shape)
        for start in range(0, n, batch_size):
            batch = items[start : start + batch_size]
            asked = None if labels is None else labels[start : start + batch_size]
            states = self.trajectory(
                len(batch), asked, guidance=guidance, first_index=start, **options
            )
            for state in states:
                last = state.x
            batch.copy_(last)
        return items, labels

    def trajectory(
        self, n: int, label: Label = None, *, guidance: float | None = None, **options: Any
    ) -> Iterator[State]:
        """Every state on the way to `n` new items, in one batch on the model's device."""
        device = next(self.denoiser.network.parameters()).device
        labels = self._labels(n, label)
        labels = None if labels is None else labels.to(device)
        denoiser = self._wrapped(guidance)
        options.setdefault("steps", self._steps)
        return trajectory(denoiser, (n, *self.shape), labels, device=device, **options)

    def _labels(self, n: int, label: Label) -> Tensor | None:
        require_count("the number of samples", n, most=MOST_NUMBERS // math.prod(self.shape))
        if not self.classes:
            if label is not None:
                raise ValueError("this model was trained without labels, so it takes none")
            return None
        wanted = self.classes if label is None else label
        asked = torch.as_tensor(wanted, dtype=torch.float64, device="cpu").flatten()
        if len(asked) == 0 or not set(asked.tolist()) <= set(self.classes):
            known = ", ".join(map(str, self.classes[:20])) + (", ..." * (len(self.classes) > 20))
            raise ValueError(f"unknown label {label}; this model knows {known}")
        return asked.long()[torch.arange(n) % len(asked)]

    def _wrapped(self, guidance: float | None) -> Denoiser:
        if guidance is None:
            guidance = 1.5 if self._guidable and self._pictures else 1
        if guidance != 1 and not self._guidable:
            raise ValueError("guidance needs a model trained with labels and with label dropout")
        guided = Guided(self.denoiser, guidance)
        return Clipped(guided) if self._pictures else guided
