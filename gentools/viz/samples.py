"""One picture of a batch of samples, whatever their kind."""

import math
from pathlib import Path

from torch import Tensor

from gentools.viz.pictures import save_grid
from gentools.viz.plots import plot_points, plot_signals


def save_samples(path: Path, items: Tensor, labels: Tensor | None) -> None:
    """Points as a scatter plot, signals as lines, and pictures as a grid."""
    if items.ndim == 2:
        plot_points(items, labels).save(path)
    elif items.ndim == 3:
        plot_signals(items, labels).save(path)
    else:
        save_grid(path, items, columns_for(len(items), labels))


def columns_for(n: int, labels: Tensor | None) -> int:
    """About square, and with each column in one class unless there are very many."""
    classes = 1 if labels is None else len(labels.unique())
    cycle = classes if classes <= 20 else 1
    return min(n, cycle * math.ceil(math.sqrt(n) / cycle))
