"""The mathematics of diffusion, with one convention: `x = alpha * x0 + sigma * eps`.

Here `x0` is clean data, `eps` is standard normal noise, and `x` is the noisy data at a time `t`.
There are four ideas. Each has its own file, and they are best read in this order.

1. A *schedule* gives the signal scale `alpha` and the noise scale `sigma` at each time.
2. A *target* is the linear combination of `x0` and `eps` that a network is trained to predict.
3. A *denoiser* takes `x` and `t`, and predicts both `x0` and `eps`.
4. A *sampler* calls a denoiser at decreasing times, to turn pure noise into data.
"""

from gentools.diffusion.denoisers import Clipped, Denoiser, Guided, NetworkDenoiser
from gentools.diffusion.editing import Inpainted, Measured, invert, slerp
from gentools.diffusion.exact import GaussianMixture, TrainingSet
from gentools.diffusion.generation import trajectory
from gentools.diffusion.loss import diffusion_loss
from gentools.diffusion.samplers import SAMPLERS, State, ddim, ddpm, dpmpp, heun
from gentools.diffusion.schedules import (
    DDPMSchedule,
    EDMSchedule,
    FlowSchedule,
    Schedule,
    make_schedule,
)

__all__ = [
    "SAMPLERS",
    "Clipped",
    "DDPMSchedule",
    "Denoiser",
    "EDMSchedule",
    "FlowSchedule",
    "GaussianMixture",
    "Guided",
    "Inpainted",
    "Measured",
    "NetworkDenoiser",
    "Schedule",
    "State",
    "TrainingSet",
    "ddim",
    "ddpm",
    "diffusion_loss",
    "dpmpp",
    "heun",
    "invert",
    "make_schedule",
    "slerp",
    "trajectory",
]
