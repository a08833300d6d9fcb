"""Plots in one style, with colours that colour-blind readers can tell apart."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from torch import Tensor

from gentools._files import write_whole
from gentools.training import Step
from gentools.viz.pictures import image_grid

# Okabe and Ito's palette.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")


class Plot(Figure):
    """A figure that a notebook can show whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()

    def save(self, path: str | Path) -> None:
        """Write the plot as a PNG file."""
        write_whole(Path(path), self._repr_png_())


def _blank(width: float, height: float, x_label: str, y_label: str) -> tuple[Plot, Axes]:
    plot = Plot(figsize=(width, height), dpi=100, layout="constrained")
    axes = plot.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, which="both")
    return plot, axes


def plot_curves(x: Tensor, curves: Mapping[str, Tensor], x_label: str, y_label: str) -> Plot:
    """Named curves over the same `x`."""
    plot, axes = _blank(6.4, 3.2, x_label, y_label)
    axes.set_prop_cycle(color=COLOURS)
    for name, y in curves.items():
        axes.plot(x.tolist(), y.tolist(), linewidth=2, label=name)
    axes.legend(frameon=False)
    return plot


def plot_rows(rows: Mapping[str, Tensor], columns: Iterable[object], x_label: str) -> Plot:
    """A table of pictures, with a name for each row and each column."""
    names = [str(column) for column in columns]
    if not rows or any(len(row) != len(names) for row in rows.values()):
        raise ValueError(f"{len(names)} columns need rows of {len(names)} pictures each")
    sheet = image_grid(torch.cat([*rows.values()]), len(names)).convert("RGB")

    width = 0.65 * len(names)
    plot, axes = _blank(width + 1.2, width * sheet.height / sheet.width + 0.6, x_label, "")
    extent = (-0.5, len(names) - 0.5, len(rows) - 0.5, -0.5)
    cell_aspect = (sheet.height / len(rows)) / (sheet.width / len(names))
    axes.imshow(sheet, extent=extent, aspect=cell_aspect, interpolation="nearest")
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(rows)), rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(False)
    return plot


def plot_loss(history: Sequence[Step]) -> Plot:
    """Every step's loss, under a running mean that shows the trend."""
    if not history:
        raise ValueError("there is no loss to plot yet; train first")
    numbers = np.array([step.number for step in history])
    losses = np.array([step.loss for step in history])
    window = max(1, len(history) // 40)
    box = np.full(window, 1 / window)
    middles, means = (np.convolve(values, box, "valid") for values in (numbers, losses))

    plot, axes = _blank(6.4, 3.2, "training step", "loss (log scale)")
    axes.plot(numbers, losses, color=COLOURS[5], linewidth=0.6, label="each step")
    axes.plot(middles, means, color=COLOURS[0], linewidth=2, label=f"mean of {window}")
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    axes.legend(frameon=False)
    return plot


def plot_points(points: Tensor, labels: Tensor | None = None) -> Plot:
    """2-D points, coloured by class."""
    if points.shape[1:] != (2,):
        raise ValueError(f"only points of shape (n, 2) can be drawn, not {tuple(points.shape)}")
    classes = [0] * len(points) if labels is None else labels.tolist()
    x, y = points.detach().cpu().float().T.numpy()

    plot, axes = _blank(4.4, 4.4, "first coordinate", "second coordinate")
    axes.scatter(x, y, s=6, linewidths=0, c=[COLOURS[c % len(COLOURS)] for c in classes])
    axes.set_aspect("equal", adjustable="datalim")
    return plot
