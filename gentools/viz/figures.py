"""The figure that every plot is drawn on, its colours, and its display in a notebook."""

from collections.abc import Sequence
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

# Okabe and Ito's palette, whose colours stay distinct for colour-blind readers.
BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
ORANGE = "#E69F00"
LIGHT_BLUE = "#56B4E9"
BLACK = "#000000"
YELLOW = "#F0E442"
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, LIGHT_BLUE, BLACK, YELLOW)
LIGHT_GREY = "#D4D4D4"

DPI = 100


class Plot(Figure):
    """A matplotlib figure that a notebook can show without pyplot. `save(path)` writes a PNG."""

    @classmethod
    def fitted(cls, width: float, height: float) -> Self:
        """Return a figure that arranges its panels to fit their labels. Sizes are in inches."""
        return cls(figsize=(width, height), dpi=DPI, layout="constrained")

    @classmethod
    def fixed(cls, width: float, height: float) -> Self:
        """Return a figure whose panels are placed by the caller. Sizes are in inches.

        It renders faster than a `fitted` one, and its panels do not move when a widget updates.
        """
        return cls(figsize=(width, height), dpi=DPI)

    def panel(
        self,
        place: tuple[float, float, float, float] | int | SubplotSpec = 111,
        x_label: str = "",
        y_label: str = "",
        title: str = "",
    ) -> Axes:
        """Add axes in the package's style, and return them.

        `place` is (left, bottom, width, height) as fractions of the figure, or a subplot.
        """
        axes = self.add_axes(place) if isinstance(place, tuple) else self.add_subplot(place)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_title(title, fontsize=11, y=1)
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        return axes

    def paste(self, axes: Axes, picture: Image.Image) -> None:
        """Fill `axes` with a picture, and keep its pixels sharp."""
        axes.imshow(picture.convert("RGB"), interpolation="nearest")
        axes.set_axis_off()

    def picture(self) -> Image.Image:
        """Render the figure, and return it as a Pillow image."""
        canvas = FigureCanvasAgg(self)
        canvas.draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def save(self, path: str | Path) -> None:
        """Write the figure to a PNG file."""
        atomic_write(Path(path), self._repr_png_())

    def _repr_png_(self) -> bytes:
        return png_bytes(self.picture())


class LivePicture:
    """A picture in a notebook cell's output that can be replaced while the cell runs.

    The last picture stays in the saved notebook. Outside a notebook, nothing is shown.
    """

    def __init__(self) -> None:
        from IPython.display import display  # It is slow to import, and a terminal needs none.

        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, *pictures: Image.Image | Plot) -> None:
        """Replace the picture with these pictures or plots, one above the other."""
        from IPython.display import Image as DisplayedImage

        parts = [each.picture() if isinstance(each, Plot) else each for each in pictures]
        if self._handle is not None:
            self._handle.update(DisplayedImage(png_bytes(_stacked(parts))))


def _stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    """Return one picture with these one above the other, centred on a white background."""
    width = max(picture.width for picture in pictures)
    height = sum(picture.height for picture in pictures)
    result = Image.new("RGB", (width, height), "white")
    top = 0
    for picture in pictures:
        result.paste(picture, ((width - picture.width) // 2, top))
        top += picture.height
    return result
