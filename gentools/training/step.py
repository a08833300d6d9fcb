"""One training step: noise, loss, gradient, clipping, update, moving average."""

import math
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_
from torch.optim import Optimizer

from gentools.objectives.objective import Batch, Objective
from gentools.parallel import Team
from gentools.runs.weights import frozen_names
from gentools.training.accumulation import Accumulation
from gentools.training.ema import EMA
from gentools.training.losses import add_randomness, loss_terms, select_rows
from gentools.training.optimiser import load_optimiser, step_if
from gentools.training.settings import Settings


@torch.enable_grad()
def train_step(state: "TrainState", batch: Batch) -> dict[str, Tensor]:
    """Learn from one batch.

    Returns the batch's mean loss as "loss", the mean of each named term of the loss, and
    "skipped", which is 1 if the loss or the gradient was not finite and so no weight changed.
    """
    network, scaler, team = state.network, state.scaler, state.team
    n = len(batch["x"])
    state.objective.train()
    state.objective.zero_grad()
    buffers_before = [buffer.clone() for buffer in network.buffers()]  # such as BatchNorm's

    # 1. Draw the random numbers, such as the noise, and store them in the batch.
    # Every process has the same seed here, and so gets the same batch.
    batch = add_randomness(state.objective, batch)
    team.seed_each_rank()  # from here on they differ, so each has its own dropout masks

    # 2. Compute the loss and its gradient. By default the whole batch is one micro-batch.
    means: dict[str, Any] = defaultdict(float)
    for objective, rows in state.accumulation.micro_batches(n, state.settings.accumulate):
        with state.autocast():
            losses = objective(select_rows(batch, rows, n, state.device))
        # Dividing by n, and not by the micro-batch's size, makes them add up to the batch's mean.
        terms = {name: term.sum() / n for name, term in loss_terms(losses, rows).items()}
        loss = torch.stack(list(terms.values())).sum()
        # DDP averages gradients over the processes. Multiplying by their number gives the sum.
        scaler.scale(loss * team.world_size).backward()
        for name, value in ({"loss": loss} | terms).items():
            means[name] += value.detach()
    means = team.sum(means)

    # 3. Clip the gradient.
    for optimiser in state.optimisers.values():
        scaler.unscale_(optimiser)
    norm = clip_grad_norm_(network.parameters(), state.settings.clip or math.inf)

    # 4. Update the weights. After an overflow or a NaN, leave the network exactly as it was.
    is_finite = norm.isfinite() & means["loss"].isfinite()
    for optimiser in state.optimisers.values():
        step_if(optimiser, is_finite)
    for buffer, before in zip(network.buffers(), buffers_before, strict=True):
        buffer.copy_(torch.where(is_finite, buffer, before))
    scaler.update()

    # 5. Update the moving average of the weights, even after a skipped step.
    state.ema.update(network)
    return means | {"skipped": (~is_finite).float()}


@dataclass(kw_only=True)
class TrainState:
    """Everything that a training step reads or changes."""

    objective: Objective
    network: nn.Module  # the module that holds all of the objective's weights
    averaged: Objective  # a copy of the objective that uses the weights of `ema`
    ema: EMA
    optimisers: dict[str, Optimizer]  # by their names in a checkpoint
    scaler: torch.GradScaler  # scales the loss up in fp16, where small gradients would underflow
    accumulation: Accumulation
    settings: Settings
    device: torch.device
    precision: torch.dtype
    team: Team  # the process group

    def autocast(self) -> AbstractContextManager[Any]:
        """The context in which the forward pass runs in the chosen precision."""
        if self.precision == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self.precision)

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint must hold for the run to continue exactly."""
        return {
            "network": self.network.state_dict(),
            "frozen": frozen_names(self.network),
            **{name: optimiser.state_dict() for name, optimiser in self.optimisers.items()},
            "scaler": self.scaler.state_dict(),
            "ema": self.ema.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Continue from a checkpoint."""
        try:
            self.network.load_state_dict(state["network"])
        except RuntimeError as error:
            difference = str(error).splitlines()[1].strip()
            raise ValueError(f"this run was started with another network: {difference}") from error
        for name, parameter in self.network.named_parameters():
            parameter.requires_grad_(name not in state["frozen"])
        for name, optimiser in self.optimisers.items():
            load_optimiser(optimiser, state[name])
        self.ema.load_state_dict(state["ema"])
        if state["scaler"]:  # it is empty unless the run was in fp16
            self.scaler.load_state_dict(state["scaler"])
