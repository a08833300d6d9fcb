"""How workers, passes and the size of a pass make up a batch, and so an epoch."""

from gentools.viz.explorers.explorer import Explorer, View, slider
from gentools.viz.figures import COLOURS, Plot

WORKERS = (1, 2, 4, 8)


def batch_explorer(items: int) -> Explorer:
    """For a data set of this many `items`."""

    def draw(workers: int, at_once: int, passes: int) -> View:
        batch = workers * at_once * passes
        plot = Plot.fixed(8, 3.1)
        left = plot.panel((0.07, 0.17, 0.42, 0.72), "pass", "worker", f"one batch of {batch:,}")
        for worker in range(workers):
            boxes = [(n + 0.55, 0.9) for n in range(passes)]
            left.broken_barh(boxes, (worker - 0.4, 0.8), color=COLOURS[5])
            for n in range(passes):
                left.text(n + 1, worker, str(at_once), ha="center", va="center", size=9)
        left.set(xlim=(0.4, 4.6), ylim=(7.6, -0.6), xticks=range(1, 5), yticks=range(8))

        right = plot.panel((0.6, 0.17, 0.38, 0.72), "workers", "optimiser steps an epoch")
        steps = [items / (each * at_once * passes) for each in WORKERS]
        colours = [COLOURS[0] if each == workers else COLOURS[5] for each in WORKERS]
        right.bar_label(right.bar([*map(str, WORKERS)], steps, color=colours), fmt="{:,.1f}")
        return plot.picture(), (
            f"batch_size={batch}, accumulate={passes}. An epoch of {items:,} items takes "
            f"{items / batch:,.1f} steps, and {items / batch * passes:,.1f} passes of each worker."
        )

    controls = {
        "workers": slider(WORKERS, 2),
        "at_once": slider([8, 16, 32, 64, 128], 32),
        "passes": slider([1, 2, 3, 4], 2),
    }
    return Explorer(draw, controls)
