"""A widget that shows a noise schedule as curves, and its effect on a picture."""

import warnings

import torch
from torch import Tensor

from gentools.data import to_float
from gentools.diffusion import DDPMSchedule, make_schedule
from gentools.viz.explorers.explorer import Explorer, View, buttons, slider
from gentools.viz.figures import BLUE, LIGHT_GREY, RED, Plot
from gentools.viz.pictures import image_grid

NAMED_SCHEDULES = ("linear", "cosine", "sigmoid", "zero-snr")
OWN_SCHEDULE = "your betas"
STRIP_PICTURES = 9
LARGEST_LOG_SNR = 15

# The title and the ticks of the panel for each of the `_curves`.
PANELS = (
    ("log10 of beta", (-5, -2.5, 0)),
    ("alpha-bar", (0, 0.5, 1)),
    ("log-SNR", (-LARGEST_LOG_SNR, 0, LARGEST_LOG_SNR)),
)


def schedule_explorer(image: Tensor) -> Explorer:
    """Return a widget that adds noise to one `image`, of shape (channel, height, width).

    Its controls choose a named schedule or linear betas of your own, and a time.
    """
    x0 = to_float(image)[None]
    eps = torch.randn(x0.shape, generator=torch.Generator().manual_seed(0))

    def draw(schedule: str, T: int, time: str, first_beta: float, last_beta: float) -> View:
        chosen = _make_schedule(schedule, T, first_beta, last_beta)
        t = round(int(time.rstrip("%")) / 100 * (T - 1))
        plot = Plot.fixed(8, 4.7)
        _add_curves(plot, chosen, t)

        current = plot.panel((0.01, 0.02, 0.22, 0.34), title=f"t = {t}")
        plot.paste(current, image_grid(chosen.add_noise(x0, eps, torch.tensor(t))))
        strip = plot.panel((0.25, 0.1, 0.74, 0.2), title=f"even steps from t = 0 to {T - 1}")
        times = torch.linspace(0, T - 1, STRIP_PICTURES).round()
        plot.paste(strip, image_grid(chosen.add_noise(x0, eps, times), STRIP_PICTURES))

        alpha, sigma = chosen.alpha_sigma(torch.tensor(t))
        last_alpha = float(chosen.alpha_bar[-1].sqrt())
        sentences = [
            f"At t = {t}, x = {alpha:.3f} x0 + {sigma:.3f} eps.",
            f"At the end, alpha is {last_alpha:.2g}.",
        ]
        if last_alpha > 0.1:
            sentences.append("This schedule never reaches noise.")
        sentences.append("The grey curves are the other schedules.")
        return plot.picture(), " ".join(sentences)

    controls = {
        "schedule": buttons([*NAMED_SCHEDULES, OWN_SCHEDULE], "linear"),
        "time": slider([f"{percent}%" for percent in range(0, 101, 2)], "30%"),
        "T": slider([25, 50, 100, 200, 500, 1000, 2000], 1000),
        "first_beta": slider([0.00001, 0.0001, 0.001, 0.01], 0.0001),
        "last_beta": slider([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2], 0.02),
    }
    needs = {"first_beta": ("schedule", OWN_SCHEDULE), "last_beta": ("schedule", OWN_SCHEDULE)}
    return Explorer(draw, controls, needs)


def _make_schedule(
    name: str, timesteps: int, first_beta: float = 0, last_beta: float = 0
) -> DDPMSchedule:
    # A schedule warns if it never reaches noise. Here the caption says so instead.
    with warnings.catch_warnings(action="ignore"):
        if name == OWN_SCHEDULE:
            return DDPMSchedule(torch.linspace(first_beta, last_beta, timesteps))
        schedule = make_schedule(name, timesteps)
    assert isinstance(schedule, DDPMSchedule)
    return schedule


def _curves(schedule: DDPMSchedule) -> tuple[Tensor, Tensor, Tensor]:
    """Return log10 of beta, alpha-bar and the log signal-to-noise ratio, at every timestep."""
    log_snr = schedule.alpha_bar.logit().clamp(min=-2 * LARGEST_LOG_SNR)
    return schedule.betas.log10(), schedule.alpha_bar, log_snr


def _add_curves(plot: Plot, chosen: DDPMSchedule, t: int) -> None:
    """Plot the `chosen` schedule with a dot at time `t`, over the named schedules in grey."""
    timesteps = len(chosen.betas)
    last = timesteps - 1
    others = [_curves(_make_schedule(name, timesteps)) for name in NAMED_SCHEDULES]
    for index, curve in enumerate(_curves(chosen)):
        title, ticks = PANELS[index]
        lowest, highest = ticks[0], ticks[-1]
        axes = plot.panel((0.06 + 0.33 * index, 0.54, 0.26, 0.39), "time t", title=title)
        for other in others:
            axes.plot(other[index].numpy(), color=LIGHT_GREY, linewidth=1)
        axes.plot(curve.numpy(), color=BLUE, linewidth=2.5)
        axes.plot(t, max(float(curve[t]), lowest), "o", color=RED, markersize=9, clip_on=False)
        axes.set(xticks=(0, last // 2, last), yticks=ticks, ylim=(lowest, highest))
