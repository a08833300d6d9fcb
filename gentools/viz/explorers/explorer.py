"""The widget that every explorer is built on: controls above a picture and its caption."""

import gc
import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets as widgets
from IPython.display import display
from PIL.Image import Image

from gentools.viz.pictures import png_bytes

View = tuple[Image, str]  # A picture and its caption.

RESTART_NOTE = (
    "<small>No controls, or do they do nothing? They end when Jupyter or its kernel restarts. "
    "Run the cells above again, and then this one.</small>"
)


class Explorer(widgets.VBox):  # type: ignore[misc]
    """A widget with controls above a picture, which is redrawn whenever a control changes.

    `controls` are ipywidgets, by name. `draw` takes the value of each control as a keyword
    argument, and returns a Pillow image and a caption.

    `needs` disables a control unless another has one of some values. For example,
    `{"eta": ("sampler", "ddim")}` enables "eta" only while "sampler" is "ddim".
    """

    def __init__(
        self,
        draw: Callable[..., View],
        controls: Mapping[str, widgets.ValueWidget],
        needs: Mapping[str, tuple[Any, ...]] | None = None,
    ) -> None:
        self.draw = draw
        self.controls = dict(controls)
        self._needs = needs or {}
        self.picture = widgets.Image(format="png", layout={"max_width": "100%"})
        self.caption = widgets.HTML()

        for name, control in controls.items():
            control.description = name.replace("_", " ")
            control.style.description_width = "100px"
            control.layout.width = "100%" if isinstance(control, widgets.ToggleButtons) else "370px"
            control.observe(self._redraw, names="value")
        panel = widgets.Box(
            list(controls.values()), layout={"flex_flow": "row wrap", "width": "100%"}
        )
        super().__init__(
            [panel, self.picture, self.caption],
            layout={"align_items": "flex-start", "max_width": "820px"},
        )
        self._redraw()
        _freeze_existing_objects()

    def still(self, **values: Any) -> Image:
        """Return the picture as a plain image, which a saved notebook can show without a kernel.

        `values` replace those of the controls with the same names.
        """
        picture, _ = self.draw(**(self._values() | values))
        return picture

    def _ipython_display_(self, **_: Any) -> None:
        """Show the widget, and a note in a separate output that remains if the widget is gone."""
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        display({"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}, raw=True)
        display({"text/html": RESTART_NOTE}, raw=True)

    def _values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _redraw(self, change: object = None) -> None:
        values = self._values()
        for name, (other, *enabling_values) in self._needs.items():
            self.controls[name].disabled = values[other] not in enabling_values
        picture, caption = self.draw(**values)
        self.picture.value = png_bytes(picture, quick=True)
        self.caption.value = html.escape(caption)


def slider(options: Iterable[Any], start: Any, *, live: bool = False) -> widgets.SelectionSlider:
    """Return a slider over `options`. It updates when it is released, or if `live`, as it moves."""
    return widgets.SelectionSlider(options=list(options), value=start, continuous_update=live)


def buttons(options: Iterable[str], start: str) -> widgets.ToggleButtons:
    """Return a row of buttons, of which one is selected."""
    return widgets.ToggleButtons(options=list(options), value=start, style={"button_width": "auto"})


def flipbook(name: str, pages: Mapping[Any, Image], caption: str = "") -> Explorer:
    """Return a widget with one slider, called `name`, that moves through prepared pictures.

    `pages` maps each position of the slider to its picture. The slider starts at the last.
    """
    if not pages:
        raise ValueError("a flipbook needs at least one picture")

    def draw(**values: Any) -> View:
        return pages[values[name]], caption

    return Explorer(draw, {name: slider(pages, list(pages)[-1], live=True)})


def _freeze_existing_objects() -> None:
    """Keep garbage collection from delaying a redraw.

    A full collection visits every object of the imported libraries, which takes about half a
    second. So collect once now, and have later collections skip the objects that remain.
    """
    gc.unfreeze()
    gc.collect()
    gc.freeze()
