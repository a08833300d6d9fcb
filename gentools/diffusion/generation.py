"""From a seed to a trajectory: draw the starting noise, make the grid, and run a sampler."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from gentools._arguments import call_with, choose, require_count, wanted_by
from gentools._seeds import derive_seed
from gentools.diffusion.conditions import Condition
from gentools.diffusion.denoisers import Denoiser
from gentools.diffusion.editing import sdedit
from gentools.diffusion.samplers import State, ddim, ddpm, dpmpp, heun, renoise

Sampler = Callable[..., Any]  # called as (denoiser, x, grid, label)
SAMPLERS: dict[str, Sampler] = {each.__name__: each for each in (ddpm, ddim, heun, dpmpp, renoise)}


class SeededNoise:
    """Gives each sample a random stream of its own, so its neighbours in a batch do not matter."""

    def __init__(self, seed: int, indices: range) -> None:
        seeds = (derive_seed(seed, "sample", index) for index in indices)
        self.streams = [torch.Generator().manual_seed(each) for each in seeds]

    def __call__(self, like: Tensor) -> Tensor:
        draws = [torch.randn(like.shape[1:], generator=each, device="cpu") for each in self.streams]
        return torch.stack(draws).to(like)


def trajectory(
    denoiser: Denoiser,
    shape: Sequence[int],
    label: Condition = None,
    *,
    sampler: str | Sampler = "ddpm",
    steps: int = 20,
    spacing: str = "uniform",
    eta: float = 0.0,
    variance: str = "small",
    seed: int = 0,
    first_index: int = 0,
    device: torch.device | str = "cpu",
    start: Tensor | None = None,
    strength: float | None = None,
) -> Iterator[State]:
    """Sample a batch of this `shape`, yielding the state after each of the `steps`.

    The batch holds the samples numbered from `first_index` on. Each depends only on `seed` and
    its number, so a large job may be cut into batches of any size.

    `sampler` is a name, or a function like `ddim` that yields each state or returns the last `x`.
    It is given `noise`, `eta` and `variance` if it names them.

    To edit items, give them as `start`. They get the noise that belongs to the last `strength`
    of the steps, by default 0.6, and only those are taken: SDEdit (Meng et al. 2022).
    """
    require_count("the number of samples", shape[0])
    noise = SeededNoise(seed, range(first_index, first_index + shape[0]))
    run = sampler if callable(sampler) else choose("sampler", sampler, SAMPLERS)
    options: dict[str, Any] = {}
    for name, value, unset, owner in (
        ("eta", eta, 0, "the sampler 'ddim' or 'dpmpp'"),
        ("variance", variance, "small", "the sampler 'ddpm'"),
    ):
        if value != unset:
            options[name] = value
            if name not in wanted_by(run):
                raise ValueError(f"{name} belongs to {owner}, not to {sampler!r}")

    grid = denoiser.schedule.grid(steps, spacing)
    eps = noise(torch.empty(*shape, device=device))
    if start is None:
        if strength is not None:
            raise ValueError("a strength is for editing, and needs something to start from")
        x = torch.hypot(*denoiser.schedule.alpha_sigma(grid[0])).item() * eps
    else:
        x, grid = sdedit(denoiser.schedule, start, eps, grid, strength)
    if len(grid) == 0:
        return iter([State(x, x)])
    return _states(lambda: call_with(run, denoiser, x, grid, label, noise=noise, **options))


@torch.no_grad()
def _states(run: Callable[[], Any]) -> Iterator[State]:
    steps = run()
    for step in [steps] if isinstance(steps, Tensor) else steps:
        yield State(step, step) if isinstance(step, Tensor) else State(*step)
