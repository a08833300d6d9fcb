"""A trained network, together with what it takes to sample from it."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from gentools._arguments import require_count
from gentools.data.dataset import MOST_IN_MEMORY, Kind
from gentools.diffusion import (
    Clipped,
    DDPMSchedule,
    Denoiser,
    Guided,
    NetworkDenoiser,
    State,
    trajectory,
)
from gentools.interop import scheduler_trajectory
from gentools.parallel.team import ALONE, Team

Label = int | str | Sequence[int] | Tensor | None

STEPS, GUIDANCE = 20, 1.6
MOST_SAMPLES = 10_000_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Model:
    """Get one from `Training.model` or `load_model`.

    Every way to sample takes a `label` (a class, or several to cycle through, by default all) and
    a `guidance` scale (by default 1.6 if there are classes, except for points), which may be kept
    to an `interval`. Further options, such as `sampler`, `steps` and `seed`, go to
    `gentools.diffusion.trajectory`. The `sampler` may also be a diffusers scheduler.
    """

    denoiser: NetworkDenoiser
    kind: Kind
    shape: tuple[int, ...]
    classes: tuple[int, ...] = ()
    class_names: tuple[str, ...] = ()
    guidable: bool = False  # whether it has also learned to do without its labels

    def __repr__(self) -> str:
        classes = f"{len(self.classes):,} classes" if self.classes else "no labels"
        return f"a model of {self.kind} of shape {self.shape}, {classes}"

    def sample(self, n: int, label: Label = None, **options: Any) -> tuple[Tensor, Tensor | None]:
        """`n` new items and the labels that they were asked to have, both on the CPU."""
        require_count("the number of samples", n, most=MOST_IN_MEMORY // 4 // math.prod(self.shape))
        items = torch.cat([items for items, _ in self.batches(n, label, **options)])
        return items, self.labels(n, label)

    def batches(
        self,
        n: int,
        label: Label = None,
        *,
        batch_size: int | None = None,
        team: Team = ALONE,
        **options: Any,
    ) -> Iterator[tuple[Tensor, Tensor | None]]:
        """The same as `sample`, a batch at a time, for more than fit in memory.

        With a `team`, each process draws its share of the samples, and then has them all.
        """
        if batch_size is None:
            numbers = 2**17 if self._device.type == "cpu" else 2**19
            batch_size = max(1, numbers // math.prod(self.shape))
        require_count("batch_size", batch_size)
        labels = self.labels(n, label)

        def draw(start: int, share: range) -> Tensor:
            first = start + share.start
            asked = None if labels is None else labels[first : first + len(share)]
            states = self.trajectory(len(share), asked, first_index=first, **options)
            return deque(states, maxlen=1)[0].x.cpu().contiguous()

        for start in range(0, n, batch_size * team.size):
            size = min(batch_size * team.size, n - start)
            asked = None if labels is None else labels[start : start + size]
            yield team.sharded(partial(draw, start), size), asked

    def trajectory(
        self,
        n: int,
        label: Label = None,
        *,
        guidance: float | None = None,
        interval: tuple[float, float] = (0, 1),
        **options: Any,
    ) -> Iterator[State]:
        """Every state on the way to `n` new items, in one batch on the model's device."""
        labels = self.labels(n, label)
        labels = None if labels is None else labels.to(self._device)
        denoiser, schedule = self._wrapped(guidance, interval), self.denoiser.schedule
        steps = min(STEPS, len(schedule.betas)) if isinstance(schedule, DDPMSchedule) else STEPS
        options = {"steps": steps, "device": self._device, **options}
        if isinstance(options.get("sampler", ""), str):
            return trajectory(denoiser, (n, *self.shape), labels, **options)
        scheduler = options.pop("sampler")
        return scheduler_trajectory(scheduler, denoiser, (n, *self.shape), labels, **options)

    def with_network(self, network: nn.Module) -> Self:
        """The same model with other weights, such as the raw ones or another average."""
        denoiser = NetworkDenoiser(network, self.denoiser.schedule, self.denoiser.target)
        return replace(self, denoiser=denoiser)

    def labels(self, n: int, label: Label = None) -> Tensor | None:
        """The class that each of `n` samples will be asked for. Text is a name, or a number."""
        require_count("the number of samples", n, most=MOST_SAMPLES)
        if not self.classes:
            if label is not None:
                raise ValueError("this model was trained without labels, so it takes none")
            return None
        wanted = self.classes if label is None else label
        if isinstance(wanted, str):
            numbers = {str(number): number for number in self.classes}
            numbers |= {name: number for number, name in enumerate(self.class_names)}
            wanted = numbers.get(wanted, ())
        asked = torch.as_tensor(wanted, dtype=torch.float64, device="cpu").flatten()
        if len(asked) == 0 or not set(asked.tolist()) <= set(self.classes):
            names = self.class_names or self.classes
            known = ", ".join(map(str, names[:20])) + (", ..." * (len(names) > 20))
            raise ValueError(f"unknown label {label}; this model knows {known}")
        return asked.long()[torch.arange(n) % len(asked)]

    @property
    def _device(self) -> torch.device:
        return next(self.denoiser.network.parameters()).device

    def _wrapped(self, guidance: float | None, interval: tuple[float, float]) -> Denoiser:
        if guidance is None:
            guidance = GUIDANCE if self.guidable and self.kind != "points" else 1
        if guidance != 1 and not self.guidable:
            raise ValueError("guidance needs a model trained with labels and with label dropout")
        guided = Guided(self.denoiser, guidance, interval)
        return Clipped(guided) if self.kind == "pictures" else guided
