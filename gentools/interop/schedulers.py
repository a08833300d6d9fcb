"""A diffusers scheduler is a schedule, a target and a sampler in one. This takes it apart."""

import inspect
import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gentools._arguments import choose, require_count
from gentools.diffusion import DDPMSchedule, Denoiser, EDMSchedule, FlowSchedule, Schedule, State
from gentools.diffusion.conditions import Condition
from gentools.diffusion.generation import SeededNoise
from gentools.diffusion.schedules import SIGMA_DATA
from gentools.diffusion.targets import TARGETS

PREDICTION_TYPES = {"noise": "epsilon", "x0": "sample", "v": "v_prediction"}


def from_scheduler(scheduler: Any) -> tuple[Schedule, str]:
    """The noise that `scheduler` adds, and the name of the target that it expects."""
    name, config = type(scheduler).__name__, getattr(scheduler, "config", {})
    prediction = config.get("prediction_type", "epsilon")
    if name.startswith("FlowMatch") or config.get("use_flow_sigmas"):
        return FlowSchedule(), "flow"
    if hasattr(scheduler, "precondition_inputs"):
        if (config["sigma_data"], prediction) != (SIGMA_DATA, "epsilon"):
            raise ValueError(f"{name} needs sigma_data={SIGMA_DATA} and prediction_type='epsilon'")
        return EDMSchedule(), "edm"
    if not hasattr(scheduler, "alphas_cumprod") or config.get("timestep_type") == "continuous":
        raise ValueError(f"{name} has no DDPM, EDM or flow schedule that gentools can follow")

    alpha_bar = torch.cat([torch.ones(1), scheduler.alphas_cumprod.cpu()]).double()
    targets = {theirs: ours for ours, theirs in PREDICTION_TYPES.items()}
    schedule = DDPMSchedule(1 - alpha_bar[1:] / alpha_bar[:-1])
    return schedule, choose("prediction_type", prediction, targets)


def scheduler_trajectory(
    scheduler: Any,
    denoiser: Denoiser,
    shape: Sequence[int],
    label: Condition = None,
    *,
    steps: int = 20,
    seed: int = 0,
    first_index: int = 0,
    device: torch.device | str = "cpu",
) -> Iterator[State]:
    """Like `gentools.diffusion.trajectory`, but a diffusers scheduler takes the steps.

    It need not share the denoiser's schedule or target. Each state is in the scheduler's own
    scale, and there is one for every look at the denoiser.
    """
    require_count("the number of samples", shape[0])
    schedule, target = from_scheduler(scheduler)
    most = len(schedule.betas) if isinstance(schedule, DDPMSchedule) else None
    require_count("steps", steps, most)
    scheduler = deepcopy(scheduler)  # it counts its steps, and the caller may be using it too
    if scheduler.config.get("variance_type") in ("learned", "learned_range"):
        scheduler.register_to_config(variance_type="fixed_small")  # a denoiser predicts none
        scheduler.variance_type = "fixed_small"
    scheduler.set_timesteps(steps)
    noise = SeededNoise(seed, range(first_index, first_index + shape[0]))
    seeded = "generator" in inspect.signature(scheduler.step).parameters
    options = {"generator": noise.streams} if seeded else {}

    @torch.no_grad()
    def states() -> Iterator[State]:
        x = noise(torch.empty(*shape, device=device)) * getattr(scheduler, "init_noise_sigma", 1)
        for t in scheduler.timesteps:
            alpha, sigma = _alpha_sigma(schedule, scheduler, float(t))
            wanted = TARGETS[target](torch.tensor(alpha), torch.tensor(sigma))
            # The scheduler rescales x for the network's eyes only. The state stays as it is.
            seen = (
                scheduler.scale_model_input(x, t) if hasattr(scheduler, "scale_model_input") else x
            )
            x0, eps = _denoise(denoiser, seen / wanted.input_scale, alpha, sigma, label)
            x = scheduler.step(wanted.a * x0 + wanted.b * eps, t, x, **options).prev_sample
            yield State(x, x0)

    return states()


def _alpha_sigma(schedule: Schedule, scheduler: Any, t: float) -> tuple[float, float]:
    """What the scheduler's timestep `t`, which may lie between whole numbers, stands for."""
    if isinstance(schedule, EDMSchedule):
        return 1.0, math.exp(4 * t)
    if not isinstance(schedule, DDPMSchedule):
        sigma = t / scheduler.config.num_train_timesteps
        return 1 - sigma, sigma
    log_ratios = (1 / schedule.alpha_bar - 1).log().clamp(max=200) / 2
    ratio = math.exp(np.interp(t, range(len(log_ratios)), log_ratios.numpy()))
    return 1 / math.hypot(1, ratio), ratio / math.hypot(1, ratio)


def _denoise(
    denoiser: Denoiser, x: Tensor, alpha: float, sigma: float, label: Condition
) -> tuple[Tensor, Tensor]:
    """Ask at the denoiser's own time for this ratio of noise to signal, with x scaled to suit."""
    own = denoiser.schedule
    t = own.time_at_ratio(torch.tensor([sigma / max(alpha, 1e-12)], dtype=torch.float64))
    t = torch.minimum(t, own.grid(1))
    scale = float(torch.hypot(*own.alpha_sigma(t))) / math.hypot(alpha, sigma)
    x0, _ = denoiser(scale * x, t, label)
    return x0, (x - alpha * x0) / sigma
