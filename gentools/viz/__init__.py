"""Pictures, plots and progress. The widgets, which need Jupyter, are in `gentools.viz.widgets`."""

from gentools.viz.animation import save_animation
from gentools.viz.pictures import image_grid, save_grid, save_images
from gentools.viz.plots import plot_loss, plot_points
from gentools.viz.progress import progress_bar

__all__ = [
    "image_grid",
    "plot_loss",
    "plot_points",
    "progress_bar",
    "save_animation",
    "save_grid",
    "save_images",
]
