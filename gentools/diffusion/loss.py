"""The training loss: add noise to data, and ask the network for its target."""

import torch
from torch import Tensor

from gentools.diffusion.conditions import Condition
from gentools.diffusion.denoisers import NetworkDenoiser
from gentools.diffusion.schedules import per_item


def diffusion_loss(
    denoiser: NetworkDenoiser,
    x0: Tensor,
    eps: Tensor,
    t: Tensor,
    label: Condition = None,
    *,
    min_snr: float | None = None,
    v_cap: float | None = None,
) -> Tensor:
    """The mean squared error of each item, (batch,). All randomness comes in as `eps` and `t`.

    Each target weights the error in x0 in its own way, unless told otherwise. With `min_snr`,
    the weight is the SNR up to that cap (Hang et al. 2023, who use 5). With `v_cap`, it is the
    v target's weight, 1 + SNR, up to that cap.
    """
    alpha, sigma = (per_item(value, x0) for value in denoiser.schedule.alpha_sigma(t))
    target = denoiser.target_at(alpha, sigma)

    x = alpha * x0 + sigma * eps
    error = (denoiser.predict(x, t, label) - (target.a * x0 + target.b * eps)) ** 2

    # The squared error in x0 is this one times (sigma / d)**2, and SNR is (alpha / sigma)**2.
    d = target.determinant(alpha, sigma)
    if min_snr is not None:
        error = error * torch.minimum(alpha**2, min_snr * sigma**2) / d**2
    elif v_cap is not None:
        error = error * torch.minimum(alpha**2 + sigma**2, v_cap * sigma**2) / d**2
    return error.flatten(1).mean(dim=1)
