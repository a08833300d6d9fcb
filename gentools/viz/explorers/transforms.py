"""A widget that shows how a picture file becomes the input of a network."""

from collections.abc import Mapping

import numpy as np
import torch
from matplotlib.patches import Rectangle
from PIL.Image import Image

from gentools.data import to_float
from gentools.data.transforms import CROPS, Frame, to_picture
from gentools.viz.explorers.explorer import Explorer, View, buttons, slider
from gentools.viz.figures import BLUE, ORANGE, Plot


def transform_explorer(pictures: Mapping[str, Image]) -> Explorer:
    """Return a widget that crops, resizes and flips any of these named `pictures`, or greys it.

    It shows the original, the result, and a histogram of the values that a network would get.
    """

    def draw(picture: str, crop: str, channels: str, flip: str, size: int) -> View:
        original = pictures[picture]
        pixels = Frame(size, 1 if channels == "grey" else 3, crop).fit(original)
        if flip == "yes":
            pixels = pixels[:, :, ::-1]
        x0 = to_float(torch.tensor(pixels.copy()))

        plot = Plot.fixed(8, 2.9)
        _add_original(plot, original)
        result = plot.panel((0.31, 0.05, 0.27, 0.83), title=f"{size} x {size}")
        plot.paste(result, to_picture(pixels))
        histogram = plot.panel((0.69, 0.18, 0.29, 0.7), "value", "share", "what the network sees")
        counts, edges = np.histogram(x0, 32, (-1, 1))
        histogram.stairs(counts / counts.sum(), edges, fill=True, color=BLUE)
        caption = (
            f"Shape {tuple(x0.shape)}: {x0.numel():,} numbers, "
            f"with mean {x0.mean():.2f} and standard deviation {x0.std():.2f}."
        )
        return plot.picture(), caption

    controls = {
        "picture": buttons(pictures, next(iter(pictures))),
        "crop": buttons(CROPS, "centre"),
        "channels": buttons(["colour", "grey"], "colour"),
        "flip": buttons(["no", "yes"], "no"),
        "size": slider([4, 8, 16, 28, 32, 64, 128], 32),
    }
    return Explorer(draw, controls)


def _add_original(plot: Plot, original: Image) -> None:
    """Add a panel with a small copy of the picture, and a frame around the square that is kept."""
    axes = plot.panel((0.01, 0.05, 0.27, 0.83), title=f"{original.width} x {original.height}")
    small = original.convert("RGB")
    small.thumbnail((220, 220))
    plot.paste(axes, small)
    side = min(small.size)
    corner = (small.width - side) / 2, (small.height - side) / 2
    axes.add_patch(Rectangle(corner, side - 1, side - 1, fill=False, edgecolor=ORANGE, linewidth=2))
