"""Starting from a picture that already exists: find its noise, blend it, or fill in a hole."""

from itertools import pairwise

import torch
from torch import Tensor

from gentools.diffusion.conditions import Condition
from gentools.diffusion.denoisers import Denoiser
from gentools.diffusion.schedules import per_item


@torch.no_grad()
def invert(denoiser: Denoiser, x0: Tensor, grid: Tensor, label: Condition = None) -> Tensor:
    """The noise from which `ddim` on this grid draws `x0`, more exactly the finer the grid is.

    It is DDIM's own step, taken up the grid instead of down it (Song et al. 2021).
    """
    times, schedule = grid.flip(0), denoiser.schedule
    x = schedule.add_noise(x0, torch.zeros_like(x0), times[0])
    for now, then in pairwise(times):
        x = schedule.add_noise(*denoiser(x, now, label), then)
    return x


def slerp(a: Tensor, b: Tensor, shares: Tensor) -> Tensor:
    """Points on the arc from noise `a` to noise `b`, one for each share from 0 to 1."""
    angle = torch.cosine_similarity(a.flatten(), b.flatten(), dim=0).clamp(-1, 1).acos()
    u, angle = per_item(shares, a[None]), angle.clamp(min=1e-3)  # at 0 the weights would be 0 / 0
    return (((1 - u) * angle).sin() * a + (u * angle).sin() * b) / angle.sin()


class Inpainted(Denoiser):
    """Knows part of the answer: wherever `keep` is true, its guess is the picture `known`."""

    def __init__(self, denoiser: Denoiser, known: Tensor, keep: Tensor) -> None:
        self.denoiser = denoiser
        self.schedule = denoiser.schedule
        self.known = known
        self.keep = keep

    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        alpha, sigma = self._alpha_sigma(x, t)
        x0, _ = self.denoiser(x, t, label)
        x0 = torch.where(self.keep.to(x.device), self.known.to(x), x0)
        return x0, (x - alpha * x0) / sigma
