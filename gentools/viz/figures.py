"""The one style of every figure, with colours that colour-blind readers can tell apart."""

from pathlib import Path
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from PIL import Image

from gentools._files import atomic_write
from gentools.viz.pictures import png_bytes

# Okabe and Ito's palette.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
FAINT = "#D4D4D4"


class Plot(Figure):
    """A figure that a notebook can show whether or not pyplot has been imported."""

    @classmethod
    def fitted(cls, width: float, height: float) -> Self:
        """One that makes room for its own labels. Sizes are in inches."""
        return cls(figsize=(width, height), dpi=100, layout="constrained")

    @classmethod
    def fixed(cls, width: float, height: float) -> Self:
        """One whose panels are placed by hand, which draws twice as fast and never jumps about."""
        return cls(figsize=(width, height), dpi=100)

    def panel(
        self,
        place: tuple[float, float, float, float] | int | SubplotSpec = 111,
        x_label: str = "",
        y_label: str = "",
        title: str = "",
    ) -> Axes:
        """New axes, at (left, bottom, width, height) or as a subplot."""
        axes = self.add_axes(place) if isinstance(place, tuple) else self.add_subplot(place)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_title(title, fontsize=11, y=1)
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        return axes

    def paste(self, axes: Axes, picture: Image.Image) -> None:
        """Fill `axes` with a picture, keeping its pixels sharp."""
        axes.imshow(picture.convert("RGB"), interpolation="nearest")
        axes.set_axis_off()

    def picture(self) -> Image.Image:
        canvas = FigureCanvasAgg(self)
        canvas.draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def save(self, path: str | Path) -> None:
        """Write the plot as a PNG file."""
        atomic_write(Path(path), self._repr_png_())

    def _repr_png_(self) -> bytes:
        return png_bytes(self.picture())
