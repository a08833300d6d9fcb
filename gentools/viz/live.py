"""A picture in a notebook that changes while a cell runs."""

from PIL.Image import Image

from gentools.viz.figures import Plot
from gentools.viz.pictures import png_bytes, stacked


class LivePicture:
    """A place in a cell's output whose pictures can be replaced. The last stay in the file."""

    def __init__(self) -> None:
        from IPython.display import display  # slow to import, and of no use in a terminal

        self._place = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, *pictures: Image | Plot) -> None:
        """Show these, one above the other."""
        from IPython.display import Image as Png

        parts = [each.picture() if isinstance(each, Plot) else each for each in pictures]
        if self._place is not None:  # outside a notebook there is nowhere to show them
            self._place.update(Png(png_bytes(stacked(parts))))
