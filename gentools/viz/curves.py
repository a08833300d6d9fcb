"""Plots of training runs, read from their folders."""

import math
from pathlib import Path

import numpy as np
from matplotlib.lines import Line2D

from gentools.runs.folder import Run
from gentools.runs.history import COLUMNS, Step, read_rows
from gentools.viz.figures import COLOURS, Plot
from gentools.viz.plots import (
    Curve,
    line_style,
    log_if_positive,
    marker,
    metric_curves,
    running_mean,
    smoothing_window,
)

LEARNING_RATE = "learning rate"
SPEED = "items a second"
MOST_COLUMNS = 4


def plot_runs(*folders: str | Path) -> Plot:
    """Plot the losses, learning rate, speed and scores of up to eight runs, against the step.

    The runs need not be finished: each is plotted as far as it has been saved.
    """
    if not 1 <= len(folders) <= len(COLOURS):
        raise ValueError(f"a plot has room for 1 to {len(COLOURS)} runs, not {len(folders)}")
    runs = {str(folder): _read_curves(Run(folder)) for folder in folders}
    quantities = list(dict.fromkeys(name for curves in runs.values() for name in curves))

    rows = math.ceil(len(quantities) / MOST_COLUMNS)
    columns = math.ceil(len(quantities) / rows)
    plot = Plot.fitted(3.3 * columns, 3 * rows + 0.22 * len(runs))
    grid = plot.add_gridspec(rows, columns)
    legend_lines: dict[str, Line2D] = {}
    for position, quantity in enumerate(quantities):
        axes = plot.panel(grid[position], "training step", quantity)
        axes.yaxis.label.set_parse_math(False)  # The user's names may hold a $.
        axes.grid(alpha=0.25)
        for index, (folder, curves) in enumerate(runs.items()):
            if quantity not in curves:
                continue
            x, y = curves[quantity]
            (line,) = axes.plot(
                x, y, line_style(index), color=COLOURS[index], marker=marker(len(x))
            )
            legend_lines.setdefault(folder, line)
        if quantity in (LEARNING_RATE, SPEED):
            axes.set_ylim(bottom=0)
        else:
            log_if_positive(axes)

    legend = plot.legend(
        list(legend_lines.values()), list(legend_lines), loc="outside lower center", frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return plot


def _read_curves(run: Run) -> dict[str, Curve]:
    """Return each quantity that a run has recorded, by the label of its axis."""
    run.read_config()  # This raises if the folder is not a run.
    rows = read_rows(run.metrics, COLUMNS) if run.metrics.is_file() else []
    if not rows:
        raise ValueError(f"{run.folder} has saved nothing yet; train it further first")
    history = [Step.from_row(row) for row in rows]
    window = smoothing_window(len(history))
    numbers = np.array([step.number for step in history], dtype=float)
    centres = running_mean(numbers, window)

    losses = np.array([step.loss for step in history])
    curves = {"loss (running mean)": (centres, running_mean(losses, window))}
    for name, curve in metric_curves(history).items():
        curves[f"{name} loss"] = curve
    curves[LEARNING_RATE] = numbers, np.array([step.lr for step in history])

    # A step records the totals since the run began, so their differences give its speed.
    items = np.diff([step.images for step in history], prepend=0)
    seconds = np.diff([step.seconds for step in history], prepend=0)
    curves[SPEED] = centres, running_mean(items, window) / running_mean(seconds, window)

    scores = read_rows(run.scores, ("step", "frechet")) if run.scores.is_file() else []
    distances = [(row["step"], row["frechet"]) for row in scores if not math.isnan(row["frechet"])]
    if distances:
        x, y = np.array(distances).T
        curves["Frechet distance"] = x, y
    return curves
