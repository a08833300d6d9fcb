"""The batches that an objective is given."""

from collections.abc import Collection

import torch
from torch import Tensor

from gentools._devices import send
from gentools.data import Dataset
from gentools.data.batches import Shuffled
from gentools.data.transforms import flip_together


class Loader:
    """Serves some `rows` of a set to an objective: on its device, with the conditions `shown`."""

    def __init__(
        self,
        data: Dataset,
        rows: Tensor,
        device: torch.device,
        *,
        shown: Collection[str],
        seed: int,
    ) -> None:
        self.data, self.rows, self.device, self._shown = data, rows, device, {"x", *shown}
        self._order = Shuffled(len(rows), seed)

    def batch(self, rows: Tensor) -> dict[str, Tensor]:
        batch = self.data.batch(rows)
        return {name: send(batch[name], self.device) for name in batch if name in self._shown}

    def shuffled(self, number: int, size: int, *, flip: bool) -> dict[str, Tensor]:
        """The batch for the step of this number."""
        batch = self.batch(self.rows[self._order.take(number * size, size)])
        return flip_together(batch) if flip else batch
