"""A noise schedule, as curves and as what it does to a picture."""

import warnings

import torch
from torch import Tensor

from gentools.data import to_float
from gentools.diffusion import DDPMSchedule, make_schedule
from gentools.viz.explorers.explorer import Explorer, View, buttons, slider
from gentools.viz.figures import COLOURS, FAINT, Plot
from gentools.viz.pictures import image_grid

OWN = "your betas"
NAMED = ("linear", "cosine", "sigmoid", "zero-snr")
FRAMES, LIMIT = 9, 15  # pictures in the strip, and the largest log-SNR drawn


def schedule_explorer(image: Tensor) -> Explorer:
    """Choose a schedule, or betas of your own, and move through time with one `image`."""
    x0 = to_float(image)[None]
    eps = torch.randn(x0.shape, generator=torch.Generator().manual_seed(0))

    def draw(schedule: str, T: int, time: str, first_beta: float, last_beta: float) -> View:
        chosen = _schedule(schedule, T, first_beta, last_beta)
        t = round(int(time.rstrip("%")) / 100 * (T - 1))
        plot = Plot.fixed(8, 4.7)
        _draw_curves(plot, chosen, t)

        now = plot.panel((0.01, 0.02, 0.22, 0.34), title=f"t = {t}")
        plot.paste(now, image_grid(chosen.add_noise(x0, eps, torch.tensor(t))))
        strip = plot.panel((0.25, 0.1, 0.74, 0.2), title=f"even steps from t = 0 to {T - 1}")
        times = torch.linspace(0, T - 1, FRAMES).round()
        plot.paste(strip, image_grid(chosen.add_noise(x0, eps, times), FRAMES))

        alpha, sigma = chosen.alpha_sigma(torch.tensor(t))
        left = float(chosen.alpha_bar[-1].sqrt())
        verdict = " This schedule never reaches noise." if left > 0.1 else ""
        return plot.picture(), (
            f"At t = {t}, x = {alpha:.3f} x0 + {sigma:.3f} eps. At the end, alpha is {left:.2g}."
            f"{verdict} The grey curves are the other schedules."
        )

    controls = {
        "schedule": buttons([*NAMED, OWN], "linear"),
        "time": slider([f"{percent}%" for percent in range(0, 101, 2)], "30%"),
        "T": slider([25, 50, 100, 200, 500, 1000, 2000], 1000),
        "first_beta": slider([0.00001, 0.0001, 0.001, 0.01], 0.0001),
        "last_beta": slider([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2], 0.02),
    }
    return Explorer(draw, controls, dict.fromkeys(["first_beta", "last_beta"], ("schedule", OWN)))


def _schedule(name: str, timesteps: int, first: float = 0, last: float = 0) -> DDPMSchedule:
    with warnings.catch_warnings(action="ignore"):  # the caption says if it never reaches noise
        if name == OWN:
            return DDPMSchedule(torch.linspace(first, last, timesteps))
        schedule = make_schedule(name, timesteps)
    assert isinstance(schedule, DDPMSchedule)
    return schedule


def _draw_curves(plot: Plot, chosen: DDPMSchedule, t: int) -> None:
    def curves(schedule: DDPMSchedule) -> tuple[Tensor, ...]:
        log_snr = schedule.alpha_bar.logit().clamp(min=-2 * LIMIT)
        return schedule.betas.log10(), schedule.alpha_bar, log_snr

    last = len(chosen.betas) - 1
    others = [curves(_schedule(name, last + 1)) for name in NAMED]
    titles = "log10 of beta", "alpha-bar", "log-SNR"
    ticks = (-5, -2.5, 0), (0, 0.5, 1), (-LIMIT, 0, LIMIT)
    for i, curve in enumerate(curves(chosen)):
        axes = plot.panel((0.06 + 0.33 * i, 0.54, 0.26, 0.39), "time t", title=titles[i])
        for other in others:
            axes.plot(other[i].numpy(), color=FAINT, linewidth=1)
        axes.plot(curve.numpy(), color=COLOURS[0], linewidth=2.5)
        axes.plot(t, max(float(curve[t]), ticks[i][0]), "o", color=COLOURS[1], ms=9, clip_on=False)
        axes.set(xticks=(0, last // 2, last), yticks=ticks[i], ylim=(ticks[i][0], ticks[i][2]))
