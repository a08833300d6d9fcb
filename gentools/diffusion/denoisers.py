"""Denoisers: from a noisy `x` at time `t`, a guess at both of its parts, `(x0, eps)`."""

import math
from abc import ABC, abstractmethod

from torch import Tensor, nn

from gentools._arguments import choose
from gentools.diffusion.conditions import Condition, dropped, named
from gentools.diffusion.schedules import Schedule, per_item
from gentools.diffusion.targets import TARGETS, Target, TargetRule


class Denoiser(ABC):
    """Its two guesses always add up: `alpha * x0 + sigma * eps` is `x` again.

    `t` is one time, or one per item. `label` is one class per item, or None for any class, or
    several conditions by name.
    """

    schedule: Schedule

    @abstractmethod
    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        """Guess `(x0, eps)`."""

    def _alpha_sigma(self, x: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        alpha, sigma = self.schedule.alpha_sigma(t)
        return per_item(alpha, x), per_item(sigma, x)


class NetworkDenoiser(Denoiser):
    """A network `(x, time, label, **conditions) -> prediction`, with its schedule and target.

    The target is a name, or a function from `(alpha, sigma)` to the `(a, b)` of a `Target`.

    With `clip_x0`, a prediction of x0 is cut off at -1 and 1, in training too. The network then
    learns to overshoot where a picture is black, and need not hit -1 exactly to leave no grey.
    """

    def __init__(
        self,
        network: nn.Module,
        schedule: Schedule,
        target: str | TargetRule = "v",
        *,
        clip_x0: bool = False,
    ) -> None:
        if clip_x0 and target != "x0":
            raise ValueError("clip_x0 needs the target 'x0'")
        self.network = network
        self.schedule = schedule
        self.target = target
        self.clip_x0 = clip_x0
        self._rule = target if callable(target) else choose("target", target, TARGETS)

        alpha, sigma = schedule.alpha_sigma(schedule.grid(1))
        if self.target_at(alpha, sigma).determinant(alpha, sigma) == 0:
            raise ValueError(
                f"target {target!r} cannot work with a schedule that ends in pure noise, where "
                "the answer is the input itself; use v-prediction (target 'v')"
            )

    def target_at(self, alpha: Tensor, sigma: Tensor) -> Target:
        return Target(*self._rule(alpha, sigma))

    def predict(self, x: Tensor, t: Tensor, label: Condition = None) -> Tensor:
        """The network's own output: its estimate of `a * x0 + b * eps`."""
        target = self.target_at(*self._alpha_sigma(x, t))
        time = per_item(self.schedule.network_time(t), x).flatten().expand(len(x))
        conditions = named(label)
        out = self.network(
            x * target.input_scale, time, conditions.pop("label", None), **conditions
        )
        prediction: Tensor = getattr(out, "sample", out)  # diffusers wraps its output in an object
        if getattr(prediction, "shape", None) != x.shape:
            raise ValueError(f"a network must return a tensor shaped like its input, {(*x.shape,)}")
        prediction = prediction.to(x.dtype)
        if not self.clip_x0:
            return prediction
        # The gradient passes straight through, or a pixel that overshot wrongly could not return.
        return prediction.detach().clamp(-1, 1) + (prediction - prediction.detach())

    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        alpha, sigma = self._alpha_sigma(x, t)
        return self.target_at(alpha, sigma).solve(x, self.predict(x, t, label), alpha, sigma)


class Guided(Denoiser):
    """Classifier-free guidance (Ho and Salimans 2022): exaggerate what the label changes.

    A scale of 0 ignores the label, 1 is the denoiser as it was, and more trades variety for
    typical members of the class. It acts only while the noise's share, `sigma / (alpha + sigma)`,
    is within `interval` (Kynkaanniemi et al. 2024); outside that, a step costs half as much.
    It compares with dropped conditions, or with those given as `against`: a negative prompt.
    """

    def __init__(
        self,
        denoiser: Denoiser,
        scale: float,
        interval: tuple[float, float] = (0, 1),
        against: Condition = None,
    ) -> None:
        if len(interval) != 2 or not 0 <= interval[0] <= interval[1] <= 1:
            raise ValueError(f"an interval is (low, high), both from 0 to 1, not {interval}")
        if not math.isfinite(scale):
            raise ValueError(f"guidance must be a finite number, not {scale}")
        self.denoiser = denoiser
        self.schedule = denoiser.schedule
        self.scale = scale
        self.interval = interval
        self.against = against

    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        x0, eps = self.denoiser(x, t, label)
        alpha, sigma = self.schedule.alpha_sigma(t)
        share = sigma / (alpha + sigma)
        inside = (self.interval[0] <= share) & (share <= self.interval[1])
        if label is None or self.scale == 1 or not inside.any():
            return x0, eps
        scale = per_item(1 + (self.scale - 1) * inside.double(), x)
        other = dropped(label) if self.against is None else self.against
        x0_any, eps_any = self.denoiser(x, t, other)
        return x0_any + scale * (x0 - x0_any), eps_any + scale * (eps - eps_any)


class Clipped(Denoiser):
    """Keeps the guess at a picture inside [-1, 1]. Not for points or latents, which leave it."""

    def __init__(self, denoiser: Denoiser) -> None:
        self.denoiser = denoiser
        self.schedule = denoiser.schedule

    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        alpha, sigma = self._alpha_sigma(x, t)
        x0, _ = self.denoiser(x, t, label)
        x0 = x0.clamp(-1, 1)
        return x0, (x - alpha * x0) / sigma  # x0 moved, so eps must move with it
