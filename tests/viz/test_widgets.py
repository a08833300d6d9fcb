import io
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image

from gentools.training import Training
from gentools.viz import image_grid
from gentools.viz.widgets import denoising_explorer


def test_the_explorer_draws_a_different_picture_at_each_extreme(pretrained):
    digit, seed, step, picture, caption = denoising_explorer(pretrained).children
    seen = set()
    extremes = product((0, 9), (seed.min, seed.max), (step.min, step.max))
    for digit.value, seed.value, step.value in extremes:
        seen.add(bytes(picture.value))
        assert f"step {step.value} of" in caption.value
    assert len(seen) == 8

    finished, _ = pretrained.sample(5, 9, seed=seed.max)
    expected = image_grid(torch.cat([finished, finished]), 5, zoom=3)
    assert np.array_equal(Image.open(io.BytesIO(picture.value)), expected)


def test_the_explorer_needs_classes(tiny):
    with pytest.raises(ValueError, match="labels"):
        denoising_explorer(Training(tiny, conditional=False).model)
