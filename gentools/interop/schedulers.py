"""Use a diffusers scheduler, which is a schedule, a prediction target and a sampler in one."""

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
from gentools.diffusion.betas import from_alpha_bar
from gentools.diffusion.conditions import Condition
from gentools.diffusion.generation import SeededNoise
from gentools.diffusion.schedules import SIGMA_DATA
from gentools.diffusion.targets import TARGETS

# diffusers' name for each of our targets.
PREDICTION_TYPES = {"noise": "epsilon", "x0": "sample", "v": "v_prediction"}


def from_scheduler(scheduler: Any) -> tuple[Schedule, str]:
    """Return the noise schedule of a diffusers `scheduler`, and the name of its target."""
    name = type(scheduler).__name__
    config = getattr(scheduler, "config", {})
    prediction_type = config.get("prediction_type", "epsilon")

    if name.startswith("FlowMatch") or config.get("use_flow_sigmas"):
        return FlowSchedule(), "flow"
    if hasattr(scheduler, "precondition_inputs"):
        if config["sigma_data"] != SIGMA_DATA or prediction_type != "epsilon":
            raise ValueError(f"{name} needs sigma_data={SIGMA_DATA} and prediction_type='epsilon'")
        return EDMSchedule(), "edm"
    if not hasattr(scheduler, "alphas_cumprod") or config.get("timestep_type") == "continuous":
        raise ValueError(f"{name} has no DDPM, EDM or flow schedule that gentools can follow")

    schedule = DDPMSchedule(from_alpha_bar(scheduler.alphas_cumprod.cpu().double()))
    targets = {theirs: ours for ours, theirs in PREDICTION_TYPES.items()}
    return schedule, choose("prediction_type", prediction_type, targets)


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
    """Sample like `gentools.diffusion.trajectory`, with a diffusers `scheduler` as the sampler.

    The scheduler may have another schedule and target than the denoiser. One state is yielded for
    each call of the denoiser, and its `x` is in the scheduler's own scale.
    """
    require_count("the number of samples", shape[0])
    schedule, target = from_scheduler(scheduler)
    require_count("steps", steps, most=schedule.max_steps)
    scheduler = deepcopy(scheduler)  # A scheduler counts its steps, and the caller may reuse it.
    predict_variance = _variance_predictor(scheduler, denoiser)
    scheduler.set_timesteps(steps)

    noise = SeededNoise(seed, range(first_index, first_index + shape[0]))
    step_options = {}
    if "generator" in inspect.signature(scheduler.step).parameters:
        step_options["generator"] = noise.streams

    @torch.no_grad()
    def states() -> Iterator[State]:
        x = noise(torch.empty(*shape, device=device)) * getattr(scheduler, "init_noise_sigma", 1)
        for t in scheduler.timesteps:
            alpha, sigma = _alpha_sigma(schedule, scheduler, float(t))
            a, b, input_scale = TARGETS[target](torch.tensor(alpha), torch.tensor(sigma))

            # Recover `alpha * x0 + sigma * eps` from the input that diffusers would give a network.
            network_input = x
            if hasattr(scheduler, "scale_model_input"):
                network_input = scheduler.scale_model_input(x, t)
            noisy = network_input / input_scale

            own_t, scale = _own_time_and_scale(denoiser.schedule, alpha, sigma)
            x0, _ = denoiser(scale * noisy, own_t, label)
            eps = (noisy - alpha * x0) / sigma

            # This is what a network that was trained with the scheduler would return.
            output = a * x0 + b * eps
            if predict_variance is not None:
                v = predict_variance(scale * noisy, own_t, label)
                output = torch.cat([output, 2 * v - 1], dim=1)
            x = scheduler.step(output, t, x, **step_options).prev_sample
            yield State(x, x0)

    return states()


def _variance_predictor(scheduler: Any, denoiser: Denoiser) -> Any:
    """Return the denoiser's `predict_variance` if the scheduler needs it, or else None."""
    variance_type = scheduler.config.get("variance_type")
    if variance_type not in ("learned", "learned_range"):
        return None
    if not type(scheduler).__name__.startswith("DDPM"):
        # The other schedulers use this setting only to discard the channels of the variance.
        scheduler.register_to_config(variance_type="fixed_small")
        return None
    if variance_type == "learned_range" and hasattr(denoiser, "predict_variance"):
        return denoiser.predict_variance
    raise ValueError(
        f"the scheduler has variance_type={variance_type!r}, and this model does not predict that "
        "variance; use variance_type='fixed_small'"
    )


def _alpha_sigma(schedule: Schedule, scheduler: Any, t: float) -> tuple[float, float]:
    """Return `alpha` and `sigma` at the scheduler's timestep `t`, which need not be an integer."""
    if isinstance(schedule, EDMSchedule):
        return 1.0, math.exp(4 * t)  # The timestep is EDM's c_noise, log(sigma) / 4.
    if isinstance(schedule, DDPMSchedule):
        # Interpolate log(sigma / alpha). The clamp keeps it finite where alpha is 0.
        log_ratios = (1 / schedule.alpha_bar - 1).log().clamp(max=200) / 2
        ratio = math.exp(np.interp(t, range(len(log_ratios)), log_ratios.numpy()))
        norm = math.hypot(1, ratio)
        return 1 / norm, ratio / norm
    sigma = t / scheduler.config.num_train_timesteps
    return 1 - sigma, sigma


def _own_time_and_scale(schedule: Schedule, alpha: float, sigma: float) -> tuple[Tensor, float]:
    """Translate a noise level to the denoiser's own `schedule`.

    The result is the time with the same `sigma / alpha`, and the factor that x needs at that time.
    """
    ratio = torch.tensor([sigma / max(alpha, 1e-12)], dtype=torch.float64)
    noisiest_time = schedule.grid(1)
    t = torch.minimum(schedule.time_at_ratio(ratio), noisiest_time)
    scale = float(torch.hypot(*schedule.alpha_sigma(t))) / math.hypot(alpha, sigma)
    return t, scale
