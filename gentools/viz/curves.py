"""The curves of runs, from their folders alone."""

import math
from pathlib import Path

import numpy as np
from matplotlib.lines import Line2D

from gentools.runs.folder import Run
from gentools.runs.history import COLUMNS, Step, read_rows
from gentools.viz.figures import COLOURS, Plot
from gentools.viz.plots import DASHES, log_if_positive, metric_curves, running_mean

Curves = dict[str, tuple[np.ndarray, np.ndarray]]
RATE, SPEED = "learning rate", "items a second"
ACROSS = 4  # panels


def plot_runs(*folders: str | Path) -> Plot:
    """Losses, learning rate, speed and any scores against steps, as far as each run has saved."""
    if not 1 <= len(folders) <= len(COLOURS):
        raise ValueError(f"a plot has room for 1 to {len(COLOURS)} runs, not {len(folders)}")
    runs = {str(folder): _curves(Run(folder)) for folder in folders}
    names = list(dict.fromkeys(name for curves in runs.values() for name in curves))
    rows = math.ceil(len(names) / ACROSS)
    columns = math.ceil(len(names) / rows)
    plot = Plot.fitted(3.3 * columns, 3 * rows + 0.22 * len(runs))
    grid = plot.add_gridspec(rows, columns)
    lines: dict[str, Line2D] = {}
    for number, name in enumerate(names):
        axes = plot.panel(grid[number], "training step", name)
        axes.yaxis.label.set_parse_math(False)
        axes.grid(alpha=0.25)
        for i, (folder, curves) in enumerate(runs.items()):
            if name in curves:
                marker = "o" if len(curves[name][0]) <= 12 else None
                (line,) = axes.plot(*curves[name], DASHES[i % 4], color=COLOURS[i], marker=marker)
                lines.setdefault(folder, line)
        if name in (RATE, SPEED):
            axes.set_ylim(bottom=0)
        else:
            log_if_positive(axes)
    legend = plot.legend([*lines.values()], [*lines], loc="outside lower center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return plot


def _curves(run: Run) -> Curves:
    run.read_config()
    rows = read_rows(run.metrics, COLUMNS) if run.metrics.is_file() else []
    if not rows:
        raise ValueError(f"{run.folder} has saved nothing yet; train it further first")
    history = [Step.from_row(row) for row in rows]
    step, loss, lr, images, seconds = np.array(history).T
    window = max(1, len(step) // 40)
    items, durations = (running_mean(np.diff(x, prepend=0), window) for x in (images, seconds))
    curves = {
        "loss (running mean)": (running_mean(step, window), running_mean(loss, window)),
        **{f"{name} loss": curve for name, curve in metric_curves(history).items()},
        RATE: (step, lr),
        SPEED: (running_mean(step, window), items / durations),
    }
    if run.scores.is_file():
        scores = read_rows(run.scores, ("step", "frechet"))
        x, y = (np.array([row[name] for row in scores]) for name in ("step", "frechet"))
        curves["Frechet distance"] = x, y
    return curves
