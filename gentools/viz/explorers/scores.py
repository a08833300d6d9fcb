"""Spoil real digits on purpose, and see which score notices."""

import math

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

from gentools.data import Dataset, to_uint8
from gentools.evaluation import digit_features, frechet_distance, precision_recall
from gentools.viz.explorers.explorer import Explorer, View, slider
from gentools.viz.figures import COLOURS, FAINT, Plot
from gentools.viz.pictures import image_grid

COUNTS = (70, 100, 150, 250)


def score_explorer(stand_ins: Dataset, real: Dataset) -> Explorer:
    """`stand_ins` are real labelled digits that play the samples. `real` are others."""
    if stand_ins.labels is None or (stand_ins.labels == 0).sum() < COUNTS[-1]:
        raise ValueError(f"the explorer needs at least {COUNTS[-1]} labelled digits of each class")
    labels, reference = stand_ins.labels, digit_features(real.items)
    unspoilt = digit_features(stand_ins.items[: COUNTS[-1]])
    eps = torch.randn(COUNTS[-1], *real.shape, generator=torch.Generator().manual_seed(0))

    def measure(features: Tensor) -> tuple[float, ...]:
        paired = precision_recall(features, reference[: len(features)])
        return frechet_distance(features, reference), *paired

    floors = {count: measure(unspoilt[:count]) for count in COUNTS}

    def draw(blur: float, noise: float, digits_dropped: int, samples: int) -> View:
        x, _ = stand_ins[(labels < 10 - digits_dropped).nonzero()[:samples, 0]]
        pixels = to_uint8(_blurred(x, blur) + noise * eps[:samples])
        found, floor = measure(digit_features(pixels)), floors[samples]

        longest = 50 if found[0] <= 50 else 100 * math.ceil(found[0] / 100)
        plot = Plot.fixed(8, 3.3)
        plot.paste(plot.panel((0.01, 0.56, 0.98, 0.42)), image_grid(pixels[:32], 16))
        for i, name in enumerate(["Frechet distance", "precision", "recall"]):
            axes = plot.panel((0.1 + 0.3 * i, 0.16, 0.25, 0.34), name)
            axes.barh([1, 0], [found[i], floor[i]], color=[COLOURS[0], FAINT])
            end = 1 if i else longest
            axes.set(xlim=(0, end), xticks=(0, end / 2, end), yticks=[])
            if i == 0:
                axes.set_yticks([1, 0], ["these", "unspoilt"])
        return plot.picture(), (
            f"Frechet distance {found[0]:.1f} (floor {floor[0]:.1f}), precision {found[1]:.0%}, "
            f"recall {found[2]:.0%}, from {samples} pictures in digit-classifier features."
        )

    controls = {
        "blur": slider([0, 0.5, 1, 1.5, 2, 3], 0),
        "noise": slider([0, 0.1, 0.2, 0.4, 0.8, 1.6], 0),
        "digits_dropped": slider(range(10), 0),
        "samples": slider(COUNTS, COUNTS[-1]),
    }
    return Explorer(draw, controls)


def _blurred(x: Tensor, width: float) -> Tensor:
    if width == 0:
        return x
    bell = (-((torch.arange(-6.0, 7) / width) ** 2) / 2).softmax(dim=0)
    x = conv2d(pad(x, (6, 6, 6, 6), mode="replicate"), bell.view(1, 1, -1, 1))
    return conv2d(x, bell.view(1, 1, 1, -1))
