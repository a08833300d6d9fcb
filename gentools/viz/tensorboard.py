"""A run's numbers and previews for TensorBoard, through torch's own writer."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gentools.training import Training


class TensorBoard:
    """Writes to the run's `tensorboard` folder, from the main process, once there is a step."""

    def __init__(self, training: Training) -> None:
        if not find_spec("tensorboard"):
            raise ValueError("TensorBoard is not installed; run: pip install tensorboard")
        self._training = training
        self._writer: Any = None
        self._folder = Path(training.folder or "") / "tensorboard"
        self._logged = len(training.history) if self._folder.exists() else 0

    def add_steps(self) -> None:
        """Those that are new. A run that was not logged before gets all of its history."""
        history = self._training.history
        if history and self._writer is None and self._training.team.is_main:
            from torch.utils.tensorboard import SummaryWriter

            # Steps that were logged but lost before a checkpoint are hidden, as they are redone.
            self._writer = SummaryWriter(str(self._folder), purge_step=self._logged + 1)
        for step in history[self._logged :]:
            self.add_numbers("loss", {"total": step.loss, **step.metrics}, step.number)
            self.add_numbers("optimiser", {"lr": step.lr}, step.number)
        self._logged = len(history)

    def flush(self) -> None:
        if self._writer:
            self._writer.flush()

    def add_numbers(self, group: str, numbers: Mapping[str, float], step: int) -> None:
        for name, number in numbers.items() if self._writer else ():
            self._writer.add_scalar(f"{group}/{name}", number, step)

    def add_picture(self, path: Path, step: int) -> None:
        if self._writer:
            pixels = np.asarray(Image.open(path).convert("RGB"))
            self._writer.add_image("samples", pixels, step, dataformats="HWC")
