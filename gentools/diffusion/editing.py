"""Work with existing images: inversion, interpolation, editing, inpainting and restoration."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gentools.diffusion.conditions import Condition
from gentools.diffusion.denoisers import Denoiser, Wrapper
from gentools.diffusion.schedules import Schedule, per_item

DEFAULT_STRENGTH = 0.6


@torch.no_grad()
def invert(denoiser: Denoiser, x0: Tensor, grid: Tensor, label: Condition = None) -> Tensor:
    """Return the noise from which `ddim` generates `x0` on this `grid` of times.

    This is DDIM inversion (Song et al. 2021): DDIM's step, taken from low noise to high noise.
    The result is approximate, and a finer grid makes it more exact.
    """
    schedule = denoiser.schedule
    times = grid.flip(0)
    x = schedule.add_noise(x0, torch.zeros_like(x0), times[0])
    for t, t_next in pairwise(times):
        predicted_x0, predicted_eps = denoiser(x, t, label)
        x = schedule.add_noise(predicted_x0, predicted_eps, t_next)
    return x


def slerp(a: Tensor, b: Tensor, shares: Tensor) -> Tensor:
    """Interpolate spherically between two noise tensors, `a` and `b`.

    `shares` holds fractions from 0, which gives `a`, to 1, which gives `b`. The result has the
    shape (len(shares), *a.shape). Linear interpolation would shrink the norm of the noise.
    """
    angle = torch.cosine_similarity(a.flatten(), b.flatten(), dim=0).clamp(-1, 1).acos()
    angle = angle.clamp(min=1e-3)  # At an angle of 0, the weights would be 0 / 0.
    u = per_item(shares, a[None])
    return (((1 - u) * angle).sin() * a + (u * angle).sin() * b) / angle.sin()


def editing_grid(schedule: Schedule, steps: int, spacing: str, strength: float) -> Tensor:
    """Return the times that an edit visits: the last fraction `strength` of a sampler's grid.

    This is SDEdit (Meng et al. 2022). The image is noised to the first of these times, and a
    sampler then denoises it. At a strength of 0 there are no times, and the image is unchanged.
    """
    if not 0 <= strength <= 1:
        raise ValueError(f"strength must be from 0 to 1, not {strength}")
    grid = schedule.grid(steps, spacing)
    taken = round(strength * steps)
    if 0 < taken < steps or strength in (0, 1):
        return grid[steps - taken :]

    # The grid is too coarse for this strength. With none of its steps the image would not change,
    # and with all of them it would be lost in pure noise. So the first time comes from a finer one.
    fine_steps = schedule.max_steps or max(steps, 1000)
    fine_taken = max(1, min(round(strength * fine_steps), fine_steps - 1))
    first = schedule.grid(fine_steps, spacing)[-fine_taken]
    return torch.cat([first[None], grid[grid < first]])


class Inpainted(Wrapper):
    """A denoiser for inpainting, whose prediction of x0 is `known` wherever `keep` is true.

    `known` is the image to complete, and `keep` is a boolean mask that broadcasts against it.
    """

    def __init__(self, denoiser: Denoiser, known: Tensor, keep: Tensor) -> None:
        super().__init__(denoiser)
        self.known = known
        self.keep = keep

    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        x0, _ = self.denoiser(x, t, label)
        x0 = torch.where(self.keep.to(x.device), self.known.to(x), x0)
        return self._with_matching_eps(x, t, x0)


class Measured(Wrapper):
    """A denoiser for inverse problems, which moves x0 so that `measure(x0)` is closer to `seen`.

    The direction is the gradient of the measurement error through the denoiser, as in diffusion
    posterior sampling (Chung et al. 2023). The step size comes from least squares, so it needs no
    tuning. It works best with the sampler "renoise".

    Args:
        denoiser: the denoiser whose predictions are corrected.
        measure: a differentiable function of a batch, such as a blur or a downsampling.
        seen: the observed measurement.
        scale: multiplies the step size. Use less than 1 if the measurement is noisy.
    """

    def __init__(
        self,
        denoiser: Denoiser,
        measure: Callable[[Tensor], Tensor],
        seen: Tensor,
        scale: float = 1.0,
    ) -> None:
        super().__init__(denoiser)
        self.measure = measure
        self.seen = seen
        self.scale = scale

    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        observed = self.seen.to(x)

        # 1. Find the direction in which the measurement error decreases fastest.
        with torch.enable_grad():
            x_with_grad = x.detach().requires_grad_()
            x0, _ = self.denoiser(x_with_grad, t, label)
            predicted = self.measure(x0)
            if predicted.shape[1:] != observed.shape[1:]:
                raise ValueError(
                    f"measure gives {tuple(predicted.shape)}, and seen is {tuple(observed.shape)}"
                )
            error = (observed - predicted).square().sum()
            (direction,) = torch.autograd.grad(-error, x_with_grad)
        x0, predicted = x0.detach(), predicted.detach()
        direction = normalize(direction.flatten(1), eps=1e-30).view_as(x)

        # 2. Find the step size that minimises |residual - step_size * effect|**2 for each item.
        residual = (observed - predicted).flatten(1)  # (batch, measurements)
        effect = (self.measure(x0 + direction) - predicted).flatten(1)  # of a step of size 1
        step_size = (residual * effect).sum(1) / effect.square().sum(1).clamp(min=1e-12)

        x0 = x0 + self.scale * per_item(step_size, x) * direction
        return self._with_matching_eps(x, t, x0)
