"""Pictures, plots and progress bars. The widgets are in `gentools.viz.explorers`."""

from gentools.viz.curves import plot_runs
from gentools.viz.figures import LivePicture
from gentools.viz.monitor import Monitor
from gentools.viz.pictures import image_grid, save_animation, save_grid, save_images
from gentools.viz.plots import (
    plot_clouds,
    plot_curves,
    plot_histograms,
    plot_landscapes,
    plot_loss,
    plot_points,
    plot_rows,
)
from gentools.viz.progress import loss_bar, progress_bar, summary

__all__ = [
    "LivePicture",
    "Monitor",
    "image_grid",
    "loss_bar",
    "plot_clouds",
    "plot_curves",
    "plot_histograms",
    "plot_landscapes",
    "plot_loss",
    "plot_points",
    "plot_rows",
    "plot_runs",
    "progress_bar",
    "save_animation",
    "save_grid",
    "save_images",
    "summary",
]
