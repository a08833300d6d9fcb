"""The curves of runs, from their folders alone."""

from pathlib import Path

import numpy as np
from matplotlib.lines import Line2D

from gentools.training.history import read_columns
from gentools.training.run import Run
from gentools.viz.figures import COLOURS, Plot
from gentools.viz.plots import DASHES, plain_log_ticks, running_mean

Curves = dict[str, tuple[np.ndarray, np.ndarray]]
LOSS, FRECHET = "loss (running mean)", "Frechet distance"


def plot_runs(*folders: str | Path) -> Plot:
    """Loss, learning rate, speed and any scores against steps, as far as each run has saved."""
    if not 1 <= len(folders) <= len(COLOURS):
        raise ValueError(f"a plot has room for 1 to {len(COLOURS)} runs, not {len(folders)}")
    runs = {str(folder): _curves(Run(folder)) for folder in folders}
    names = list(dict.fromkeys(name for curves in runs.values() for name in curves))
    plot = Plot.fitted(3.3 * len(names), 3 + 0.22 * len(runs))
    lines: dict[str, Line2D] = {}
    for number, name in enumerate(names, start=1):
        axes = plot.panel(100 + 10 * len(names) + number, "training step", name)
        axes.grid(alpha=0.25)
        for i, (folder, curves) in enumerate(runs.items()):
            if name in curves:
                marker = "o" if len(curves[name][0]) <= 12 else None
                (line,) = axes.plot(*curves[name], DASHES[i % 4], color=COLOURS[i], marker=marker)
                lines.setdefault(folder, line)
        if name in (LOSS, FRECHET):
            axes.set_yscale("log")
            plain_log_ticks(axes.yaxis)
        else:
            axes.set_ylim(bottom=0)
    legend = plot.legend([*lines.values()], [*lines], loc="outside lower center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return plot


def _curves(run: Run) -> Curves:
    run.read_config()
    if not (run.folder / "metrics.csv").is_file():
        raise ValueError(f"{run.folder} has saved nothing yet; train it further first")
    columns = read_columns(run.folder / "metrics.csv", ("step", "loss", "lr", "images", "seconds"))
    step, loss, lr, images, seconds = map(np.array, columns.values())
    window = max(1, len(step) // 40)
    items, durations = (running_mean(np.diff(x, prepend=0), window) for x in (images, seconds))
    curves = {
        LOSS: (running_mean(step, window), running_mean(loss, window)),
        "learning rate": (step, lr),
        "items a second": (running_mean(step, window), items / durations),
    }
    if (run.folder / "scores.csv").is_file():
        scores = read_columns(run.folder / "scores.csv", ("step", "frechet"))
        curves[FRECHET] = np.array(scores["step"]), np.array(scores["frechet"])
    return curves
