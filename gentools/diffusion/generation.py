"""From a seed to a trajectory: draw the starting noise, make the grid, and run a named sampler."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from gentools._arguments import choose, require_count
from gentools._seeds import derive_seed
from gentools.diffusion.denoisers import Denoiser
from gentools.diffusion.samplers import State, ddim, ddpm, dpmpp, heun


class SeededNoise:
    """Gives each sample a random stream of its own, so its neighbours in a batch do not matter."""

    def __init__(self, seed: int, indices: range) -> None:
        seeds = (derive_seed(seed, "sample", index) for index in indices)
        self.streams = [torch.Generator().manual_seed(each) for each in seeds]

    def __call__(self, like: Tensor) -> Tensor:
        draws = [torch.randn(like.shape[1:], generator=stream) for stream in self.streams]
        return torch.stack(draws).to(like)


def trajectory(
    denoiser: Denoiser,
    shape: Sequence[int],
    label: Tensor | None = None,
    *,
    sampler: str = "ddpm",
    steps: int = 20,
    spacing: str = "uniform",
    eta: float = 0.0,
    variance: str = "small",
    seed: int = 0,
    first_index: int = 0,
    device: torch.device | str = "cpu",
) -> Iterator[State]:
    """Sample a batch of this `shape`, yielding the state after each of the `steps`.

    The batch holds the samples numbered from `first_index` on. Each depends only on `seed` and
    its number, so a large job may be cut into batches of any size.
    """
    require_count("the number of samples", shape[0])
    noise = SeededNoise(seed, range(first_index, first_index + shape[0]))
    samplers: dict[str, Callable[..., Iterator[State]]] = {
        "ddpm": partial(ddpm, variance=variance, noise=noise),
        "ddim": partial(ddim, eta=eta, noise=noise),
        "heun": heun,
        "dpmpp": dpmpp,
    }
    run = choose("sampler", sampler, samplers)
    if eta != 0 and sampler != "ddim":
        raise ValueError(f"eta belongs to the sampler 'ddim', not to {sampler!r}")
    if variance != "small" and sampler != "ddpm":
        raise ValueError(f"variance belongs to the sampler 'ddpm', not to {sampler!r}")

    grid = denoiser.schedule.grid(steps, spacing)
    alpha, sigma = denoiser.schedule.alpha_sigma(grid[0])
    x = torch.hypot(alpha, sigma).item() * noise(torch.empty(*shape, device=device))
    return run(denoiser, x, grid, label)
