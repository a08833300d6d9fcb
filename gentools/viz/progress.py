"""A progress bar that reads the same in a terminal and in a notebook."""

import sys
from collections.abc import Iterator

from tqdm import tqdm

from gentools.training import Step, Training

LAYOUT = "{percentage:3.0f}% |{bar:20}| {remaining} left{postfix}"


def progress_bar(training: Training) -> Iterator[Step]:
    """Iterate over `training`, showing the time left, the loss and the speed."""
    with tqdm(
        total=1.0, initial=training.progress, bar_format=LAYOUT, mininterval=0.5, file=sys.stdout
    ) as bar:
        for step in training:
            speed = step.images / step.seconds
            status = f"step {step.number:,}, loss {step.loss:.3f}, {speed:,.0f} items/s"
            bar.set_postfix_str(status, refresh=False)
            bar.n = training.progress
            bar.update(0)
            yield step
