"""Things that move in a notebook. They use only what ipywidgets 7, on Colab, and 8 both have."""

from functools import lru_cache

import ipywidgets as widgets
import torch
from IPython.display import Image as PngOutput
from IPython.display import display
from PIL.Image import Image

from gentools.diffusion import State
from gentools.training import Model
from gentools.viz.pictures import image_grid, png_bytes

SAMPLES, STEPS, SEEDS = 5, 20, 100


class LivePicture:
    """A place in a cell's output whose picture can be replaced. The last one stays in the file."""

    def __init__(self) -> None:
        self._place = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, picture: Image) -> None:
        self._place.update(PngOutput(png_bytes(picture)))


def denoising_explorer(model: Model) -> widgets.VBox:
    """Choose a digit and a seed, then scrub through the steps from noise to picture."""
    if not model.classes or model.kind != "pictures":
        raise ValueError("the explorer needs a model of pictures that was trained with labels")

    @lru_cache(maxsize=64)
    def states(digit: int, seed: int) -> list[State]:
        return list(model.trajectory(SAMPLES, digit, seed=seed, steps=STEPS))

    # A new digit or seed runs the sampler, so those two wait until the slider is let go.
    digit = widgets.SelectionSlider(
        description="digit", options=model.classes, continuous_update=False
    )
    seed = widgets.IntSlider(description="seed", max=SEEDS - 1, continuous_update=False)
    step = widgets.IntSlider(description="step", min=1, max=STEPS, value=STEPS // 2)
    picture = widgets.Image(format="png", layout={"max_width": "100%"})
    caption = widgets.Label()

    def draw(change: object = None) -> None:
        state = states(digit.value, seed.value)[step.value - 1]
        picture.value = png_bytes(image_grid(torch.cat([state.x, state.x0]), SAMPLES, zoom=3))
        caption.value = (
            f"Top: the pictures after step {step.value} of {STEPS}. "
            "Bottom: the network's guess at the clean pictures."
        )

    for control in (digit, seed, step):
        control.observe(draw, names="value")
    draw()
    return widgets.VBox([digit, seed, step, picture, caption], layout={"align_items": "flex-start"})
