"""One training step: batch, loss, backward, clip, step, average."""

import math
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_
from torch.optim import Optimizer

from gentools.objectives.objective import Batch, Objective, draw, loss_terms, take
from gentools.parallel import Team
from gentools.runs.weights import frozen_names
from gentools.training.ema import EMA
from gentools.training.gradients import Gradients
from gentools.training.optimiser import load_optimiser, step_if
from gentools.training.settings import Settings


@torch.enable_grad()
def train_step(state: "TrainState", batch: Batch) -> dict[str, Tensor]:
    """Learn from a batch, and return its mean loss, each named term's, and if it was skipped."""
    network, scaler, team, n = state.network, state.scaler, state.team, len(batch["x"])
    state.objective.train().zero_grad()
    statistics = [buffer.clone() for buffer in network.buffers()]  # such as BatchNorm's

    batch = draw(state.objective, batch)  # 1. the batch, with its noise
    team.seed_each_rank()  # or every process would drop out the same units

    means: dict[str, Any] = defaultdict(float)
    for objective, part in state.gradients.passes(n, state.settings.accumulate):
        with state.autocast():
            terms = loss_terms(objective(take(batch, part, n, state.device)), part)  # 2. the loss
        # A share of the whole batch's mean, since parts may differ in size.
        shares = {name: losses.sum() / n for name, losses in terms.items()}
        loss = torch.stack([*shares.values()]).sum()
        scaler.scale(loss * team.world_size).backward()  # 3. the gradient, which DDP averages
        for name, share in ({"loss": loss} | shares).items():
            means[name] += share.detach()
    means = team.sum(means)

    for optimiser in state.optimisers.values():
        scaler.unscale_(optimiser)
    norm = clip_grad_norm_(network.parameters(), state.settings.clip or math.inf)  # 4. the clip

    finite = norm.isfinite() & means["loss"].isfinite()  # if not, nothing may change
    for optimiser in state.optimisers.values():
        step_if(optimiser, finite)  # 5. the step
    for buffer, before in zip(network.buffers(), statistics, strict=True):
        buffer.copy_(buffer.where(finite, before))
    scaler.update()

    state.ema.update(network)  # 6. the average
    return means | {"skipped": (~finite).float()}


@dataclass(kw_only=True)
class TrainState:
    """All that a step reads or changes. `network` is the part of `objective` that has weights."""

    objective: Objective
    network: nn.Module
    averaged: Objective  # the same, with the weights of `ema`
    gradients: Gradients
    optimisers: dict[str, Optimizer]
    scaler: torch.GradScaler  # small gradients underflow in fp16, so it scales the loss up
    ema: EMA
    settings: Settings
    device: torch.device
    precision: torch.dtype
    team: Team

    def autocast(self) -> AbstractContextManager[Any]:
        mixed = self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision) if mixed else nullcontext()

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "frozen": frozen_names(self.network),
            **{name: optimiser.state_dict() for name, optimiser in self.optimisers.items()},
            "scaler": self.scaler.state_dict(),
            "ema": self.ema.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        try:
            self.network.load_state_dict(state["network"])
        except RuntimeError as error:
            difference = str(error).splitlines()[1].strip()
            raise ValueError(f"this run was started with another network: {difference}") from error
        if "frozen" in state:  # format 1 does not say
            for name, parameter in self.network.named_parameters():
                parameter.requires_grad_(name not in state["frozen"])
        for name, optimiser in self.optimisers.items():
            load_optimiser(optimiser, state[name])
        self.ema.load_state_dict(state["ema"])
        if state["scaler"]:  # empty unless the run was in fp16
            self.scaler.load_state_dict(state["scaler"])
