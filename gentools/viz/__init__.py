"""Pictures, plots and progress. The widgets, which need Jupyter, are in `gentools.viz.widgets`."""

from gentools.viz.animation import save_animation
from gentools.viz.pictures import image_grid, save_grid, save_images
from gentools.viz.plots import plot_curves, plot_loss, plot_points, plot_rows
from gentools.viz.progress import progress_bar
from gentools.viz.source import show_source

__all__ = [
    "image_grid",
    "plot_curves",
    "plot_loss",
    "plot_points",
    "plot_rows",
    "progress_bar",
    "save_animation",
    "save_grid",
    "save_images",
    "show_source",
]
