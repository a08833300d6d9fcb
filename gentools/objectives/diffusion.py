"""Diffusion (Ho et al. 2020, algorithm 1): add noise to an item, and learn to take it apart."""

from typing import Any

import torch
from torch import Tensor, nn

from gentools.diffusion import NetworkDenoiser, Schedule, diffusion_loss, make_schedule
from gentools.diffusion.conditions import drop_at_random
from gentools.diffusion.targets import TargetRule
from gentools.objectives.objective import Batch, Objective


class Diffusion(Objective):
    """The default objective. Its arguments after `network` are the settings of those names.

    For a loss of your own, override `forward`. Every sampler still works, through `denoiser`.
    """

    advice = (
        "A network is called as network(x, time, label), where label is None or runs from -1, "
        "and with any other conditions by name."
    )

    def __init__(
        self,
        network: nn.Module,
        schedule: str | Schedule = "cosine",
        target: str | TargetRule = "v",
        *,
        timesteps: int = 1000,
        times: str = "logit-normal",
        time_shift: float = 0.0,
        min_snr: float | None = None,
        v_cap: float | None = None,
        label_dropout: float = 0.1,
        clip_x0: bool = False,
    ) -> None:
        super().__init__()
        schedule = make_schedule(schedule, timesteps) if isinstance(schedule, str) else schedule
        self.network = network
        self.denoiser = NetworkDenoiser(network, schedule, target, clip_x0=clip_x0)
        self.times, self.time_shift, self.label_dropout = times, time_shift, label_dropout
        self.weighting = {"min_snr": min_snr, "v_cap": v_cap}

    def draw(self, batch: Batch) -> Batch:
        x0, conditions = batch["x"], {name: batch[name] for name in batch if name != "x"}
        t = self.denoiser.schedule.draw_times(len(x0), self.times, self.time_shift)
        eps = torch.randn_like(x0)
        condition = drop_at_random(conditions, len(x0), self.label_dropout)
        return batch | {"t": t.cpu().double(), "eps": eps, "condition": condition}

    def forward(self, batch: Batch) -> Tensor:
        x0, eps, t, condition = batch["x"], batch["eps"], batch["t"], batch["condition"]
        return diffusion_loss(self.denoiser, x0, eps, t, condition, **self.weighting)

    def compile(self, **options: Any) -> None:
        """Only the network, since a schedule works on the CPU."""
        self.denoiser.network = torch.compile(self.network, **options)  # type: ignore[assignment]
