"""Functions of the plane, drawn as contour maps."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from gentools.viz.figures import COLOURS, Plot


def plot_landscapes(height: Callable[[Tensor, Tensor], Tensor], sets: Mapping[str, Tensor]) -> Plot:
    """For each named set of points, `height(places, points)`, dark where it is low."""
    side = torch.linspace(-1.5, 1.5, 121)
    places = torch.cartesian_prod(side, side)
    plot = Plot.fitted(2.7 * len(sets) + 0.3, 3.2)
    for number, (name, points) in enumerate(sets.items(), start=1):
        y_label = "second coordinate" if number == 1 else ""
        axes = plot.panel(100 + 10 * len(sets) + number, "first coordinate", y_label, name)
        heights = height(places, points).view(len(side), len(side)).T
        # The root spreads the contours over the low ground, which is where the detail is.
        axes.contourf(side, side, (heights - heights.min()).sqrt(), 14, cmap="Blues_r")
        area = min(22, 400 / len(points))
        axes.scatter(points[:, 0], points[:, 1], s=area, c=COLOURS[4], linewidths=0)
        axes.set_aspect("equal")
    return plot
