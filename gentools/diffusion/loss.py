"""The training loss: add noise to the data, and compare the network's output with its target."""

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
    """Return the mean squared error of each item, with shape (batch,).

    The caller samples the noise `eps` and the times `t`, so this function samples nothing.

    The error in any target equals the error in x0 times a weight. That weight depends on the
    target and on the signal-to-noise ratio, SNR = (alpha / sigma)**2. Either of two options
    replaces it:

    - `min_snr` gives the weight min(SNR, min_snr). Hang et al. 2023 use 5.
    - `v_cap` gives the weight min(1 + SNR, v_cap). Without the cap, that is v-prediction's weight.
    """
    if min_snr is not None and v_cap is not None:
        raise ValueError("min_snr and v_cap are two ways to weight the loss; choose one")

    alpha, sigma = denoiser.schedule.alpha_sigma(t)
    alpha, sigma = per_item(alpha, x0), per_item(sigma, x0)  # (batch, 1, 1, 1) for images
    target = denoiser.target_at(alpha, sigma)

    x = alpha * x0 + sigma * eps
    prediction = denoiser.predict(x, t, label)
    error = (prediction - (target.a * x0 + target.b * eps)) ** 2

    # The squared error in x0 is `error * (sigma / determinant)**2`. The factor sigma**2 is moved
    # inside each minimum, so that nothing is divided by a sigma near 0.
    determinant = target.determinant(alpha, sigma)
    if min_snr is not None:
        error = error * torch.minimum(alpha**2, min_snr * sigma**2) / determinant**2
    elif v_cap is not None:
        error = error * torch.minimum(alpha**2 + sigma**2, v_cap * sigma**2) / determinant**2
    return error.flatten(1).mean(dim=1)
