"""Plots of curves, histograms, tables of pictures, signals and 2-D points."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator
from torch import Tensor

from gentools.data import to_uint8
from gentools.training import Step
from gentools.viz.figures import BLUE, COLOURS, DPI, LIGHT_BLUE, ORANGE, Plot
from gentools.viz.pictures import GAP, image_grid

Numbers = Tensor | Sequence[float]
Curve = tuple[np.ndarray, np.ndarray]  # x and y

LINE_STYLES = ("-", "--", "-.", ":")  # So that curves differ in more than their colour.
MOST_MARKED_POINTS = 12
MOST_SIGNALS = 16


def plot_curves(
    x: Numbers, curves: Mapping[str, Numbers], x_label: str, y_label: str, *, log: str = ""
) -> Plot:
    """Plot named curves over the same `x`. `log` names the logarithmic axes: "x", "y" or "xy"."""
    plot, axes = _single_panel(x_label, y_label)
    for index, (name, y) in enumerate(curves.items()):
        axes.plot(
            _array(x), _array(y), line_style(index), linewidth=2, marker=marker(len(x)), label=name
        )
    for letter in log:
        axes.set(**{f"{letter}scale": "log"})
        plain_log_ticks(axes.xaxis if letter == "x" else axes.yaxis)
    axes.legend(edgecolor="none", framealpha=0.9)
    return plot


def plot_histograms(values: Mapping[str, Numbers], x_label: str, *, bins: int = 60) -> Plot:
    """Plot the density of each named set of numbers, as histograms with the same bins."""
    plot, axes = _single_panel(x_label, "density")
    arrays = {name: _array(numbers).ravel() for name, numbers in values.items()}
    edges = np.histogram_bin_edges(np.concatenate(list(arrays.values())), bins)
    for index, (name, array) in enumerate(arrays.items()):
        density, _ = np.histogram(array, edges, density=True)
        axes.stairs(density, edges, linewidth=2, linestyle=line_style(index), label=name)
    axes.legend(edgecolor="none", framealpha=0.9)
    return plot


def plot_loss(history: Sequence[Step]) -> Plot:
    """Plot the loss of every step of `training.history`, and its running mean.

    The named terms of the loss and the validation loss are plotted too, if there are any.
    """
    if not history:
        raise ValueError("there is no loss to plot yet; train first")
    numbers = np.array([step.number for step in history])
    losses = np.array([step.loss for step in history])
    window = smoothing_window(len(history))

    plot, axes = _single_panel("training step", "loss")
    axes.plot(numbers, losses, color=LIGHT_BLUE, linewidth=0.6, label="each step")
    smoothed = running_mean(numbers, window), running_mean(losses, window)
    axes.plot(*smoothed, color=BLUE, linewidth=2, label=f"mean of {window}")

    other_colours = cycle(colour for colour in COLOURS if colour not in (BLUE, LIGHT_BLUE))
    for index, (name, (x, y)) in enumerate(metric_curves(history).items(), start=1):
        style: dict[str, Any] = {"linestyle": line_style(index)}
        if name == "validation":
            style = {"marker": "o", "markersize": 3}
        axes.plot(x, y, color=next(other_colours), label=name, **style)

    log_if_positive(axes)
    if axes.get_yscale() == "log":
        axes.set_ylabel("loss (log scale)")
    for text in axes.legend(edgecolor="none", framealpha=0.9).get_texts():
        text.set_parse_math(False)  # A term's name is the user's text, and may hold a $.
    return plot


def metric_curves(history: Sequence[Step]) -> dict[str, Curve]:
    """Return the running mean of each named term of the loss, and the validation loss."""
    points: dict[str, list[tuple[int, float]]] = {}
    for step in history:
        for name, value in step.metrics.items():
            if name != "skipped":
                points.setdefault(name, []).append((step.number, value))

    curves = {}
    for name, pairs in points.items():
        x, y = np.array(pairs).T
        window = 1 if name == "validation" else smoothing_window(len(x))
        curves[name] = running_mean(x, window), running_mean(y, window)
    return curves


def plot_rows(rows: Mapping[str, Tensor], columns: Iterable[object], x_label: str) -> Plot:
    """Plot a table of pictures.

    `rows` maps the name of each row to its batch of pictures. `columns` are the names of the
    columns, and `x_label` is written below them.
    """
    names = [str(column) for column in columns]
    if not rows or any(len(row) != len(names) for row in rows.values()):
        raise ValueError(f"{len(names)} columns need rows of {len(names)} pictures each")
    grid = image_grid(torch.cat([to_uint8(row) for row in rows.values()]), len(names))
    cell_width = (grid.width + GAP) // len(names)
    cell_height = (grid.height + GAP) // len(rows)

    # These sizes are in pixels. Enlarging by a whole factor keeps every pixel square.
    widest_table, widest_cell, character_width = 680, 132, 8
    zoom = max(1, min(widest_table // grid.width, widest_cell // cell_width))
    width, height = zoom * grid.width, zoom * grid.height
    left = 20 + character_width * max(len(name) for name in rows)
    right, bottom, top = 16, 46, 4

    plot = Plot.fixed((left + width + right) / DPI, (bottom + height + top) / DPI)
    full_width, full_height = plot.bbox.size
    place = left / full_width, bottom / full_height, width / full_width, height / full_height
    axes = plot.panel(place, x_label)
    axes.imshow(
        grid.convert("RGB"),
        interpolation="nearest",
        extent=(0, grid.width, grid.height, 0),
        aspect="auto",
    )
    axes.set(xlim=(0, grid.width), ylim=(grid.height, 0), frame_on=False)
    axes.set_xticks((np.arange(len(names)) + 0.5) * cell_width, names, parse_math=False)
    axes.set_yticks((np.arange(len(rows)) + 0.5) * cell_height, rows, parse_math=False)
    names_fit = character_width * max(len(name) for name in names) < zoom * cell_width
    axes.tick_params(length=0, labelsize=10 if names_fit else 8)
    return plot


def plot_signals(signals: Tensor, labels: Tensor | None = None) -> Plot:
    """Plot the first 16 signals of a batch (n, channel, length), with a line for each channel."""
    shown = _array(signals[:MOST_SIGNALS])
    columns = math.ceil(math.sqrt(len(shown)))
    rows = math.ceil(len(shown) / columns)
    plot = Plot.fitted(2.2 * columns + 0.6, 1.4 * rows + 0.6)
    panels = plot.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat
    for index, axes in enumerate(panels):
        if index >= len(shown):
            axes.set_visible(False)
            continue
        axes.plot(shown[index].T, linewidth=1)
        if labels is not None:
            axes.set_title(f"class {int(labels[index])}", fontsize=9)
    plot.supxlabel("position", fontsize=10)
    plot.supylabel("value", fontsize=10)
    return plot


def plot_points(points: Tensor, labels: Tensor | None = None) -> Plot:
    """Plot points of shape (n, 2), coloured by their `labels`.

    There is a legend if there are several classes and no two of them share a colour.
    """
    plot = Plot.fitted(4.4, 4.4)
    axes = plot.panel(111, "first coordinate", "second coordinate")
    _scatter(axes, points, labels)
    axes.set_aspect("equal", adjustable="datalim")

    classes = [] if labels is None else labels.long().unique().tolist()
    colours = {_colour_of(label) for label in classes}
    if len(classes) > 1 and len(colours) == len(classes):
        keys = [Patch(color=_colour_of(label), label=label) for label in classes]
        plot.legend(handles=keys, title="class", loc="outside right center", frameon=False)
    return plot


def plot_clouds(
    clouds: Mapping[str, Tensor], labels: Tensor | None = None, edge: float = 3
) -> Plot:
    """Plot named sets of 2-D points side by side. Both axes run from `-edge` to `edge`.

    A set of shape (steps, n, 2) is plotted as n paths, with a point at the end of each.
    """
    plot = Plot.fitted(2.1 * len(clouds) + 0.3, 2.7)
    for axes, points in zip(_side_by_side(plot, list(clouds)), clouds.values(), strict=True):
        if points.ndim == 3:
            x, y = _array(points).transpose(2, 0, 1)
            axes.plot(x, y, color="grey", linewidth=0.4, zorder=0)
            _scatter(axes, points[-1], labels)
        else:
            _scatter(axes, points, labels)
        axes.set(xlim=(-edge, edge), ylim=(-edge, edge), aspect="equal")
    return plot


def plot_landscapes(height: Callable[[Tensor, Tensor], Tensor], sets: Mapping[str, Tensor]) -> Plot:
    """Plot a contour map for each named set of 2-D points. Low values are dark.

    `height(places, points)` returns one value for each of the `places`, of shape (m, 2).
    """
    ticks = torch.linspace(-1.5, 1.5, 121)
    places = torch.cartesian_prod(ticks, ticks)
    plot = Plot.fitted(2.7 * len(sets) + 0.3, 3.2)
    for axes, points in zip(_side_by_side(plot, list(sets)), sets.values(), strict=True):
        heights = height(places, points).view(len(ticks), len(ticks)).T
        # The square root puts more contours at low values, where the minima are.
        axes.contourf(ticks, ticks, (heights - heights.min()).sqrt(), 14, cmap="Blues_r")
        area = min(22, 400 / len(points))
        axes.scatter(points[:, 0], points[:, 1], s=area, c=ORANGE, linewidths=0)
        axes.set_aspect("equal")
    return plot


def line_style(index: int) -> str:
    """Return the dash pattern of the curve with this index."""
    return LINE_STYLES[index % len(LINE_STYLES)]


def marker(points: int) -> str | None:
    """Return the marker for a curve with this many points. Long curves have none."""
    return "o" if points <= MOST_MARKED_POINTS else None


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, such as 0.5, 1 and 2, if its range is small."""
    low, high = axis.get_view_interval()
    if high >= 1000 * low:
        return
    if high > 4 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(MaxNLocator(5))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def log_if_positive(axes: Axes) -> None:
    """Make the y axis logarithmic, unless a curve goes below 0, as a log-likelihood may."""
    values = np.concatenate([np.asarray(line.get_ydata(), float) for line in axes.lines])
    if (values > 0).any() and not (values < 0).any():
        axes.set_yscale("log", nonpositive="mask")
        plain_log_ticks(axes.yaxis)


def smoothing_window(steps: int) -> int:
    """Return the length of the running mean for a curve with this many steps."""
    return max(1, steps // 40)


def running_mean(values: np.ndarray, window: int) -> np.ndarray:
    """Return the mean of every `window` consecutive values, without the NaN of skipped steps."""
    totals = np.nancumsum(np.insert(values, 0, 0))
    counts = np.cumsum(np.insert(~np.isnan(values), 0, False))
    with np.errstate(invalid="ignore"):  # A window of only NaN has the mean NaN.
        means = (totals[window:] - totals[:-window]) / (counts[window:] - counts[:-window])
    return np.asarray(means)


def _single_panel(x_label: str, y_label: str) -> tuple[Plot, Axes]:
    plot = Plot.fitted(6.4, 3.2)
    axes = plot.panel(111, x_label, y_label)
    axes.grid(alpha=0.25)
    return plot, axes


def _side_by_side(plot: Plot, titles: Sequence[str]) -> list[Axes]:
    """Add a row of panels for 2-D points, with one panel for each title."""
    grid = plot.add_gridspec(1, len(titles))
    panels = [plot.panel(grid[i], "first coordinate", title=name) for i, name in enumerate(titles)]
    panels[0].set_ylabel("second coordinate")
    return panels


def _scatter(axes: Axes, points: Tensor, labels: Tensor | None) -> None:
    if points.shape[1:] != (2,):
        raise ValueError(f"only points of shape (n, 2) can be drawn, not {tuple(points.shape)}")
    classes = [0] * len(points) if labels is None else labels.long().tolist()
    x, y = _array(points).T
    axes.scatter(x, y, s=5, linewidths=0, c=[_colour_of(label) for label in classes])


def _colour_of(label: int) -> str:
    return COLOURS[label % len(COLOURS)]


def _array(numbers: Numbers) -> np.ndarray:
    return torch.as_tensor(numbers).detach().cpu().double().numpy()
