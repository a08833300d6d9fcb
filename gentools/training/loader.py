"""The batches that an objective is given."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor

from gentools._devices import send
from gentools.data import Dataset
from gentools.data.batches import Shuffled
from gentools.data.transforms import flip_together
from gentools.diffusion.conditions import mask_name
from gentools.training.scaling import Scale


class Loader:
    """Makes batches from some `rows` of a data set, on the `device`.

    A batch holds the items as "x", and the named `conditions`, among which may be "label". Those
    in `with_mask` come with a mask that says that they are given. Entries that have one of the
    `scales` are standardised.
    """

    def __init__(
        self,
        data: Dataset,
        rows: Tensor,
        device: torch.device,
        *,
        conditions: Collection[str],
        with_mask: Collection[str],
        scales: Mapping[str, Scale],
        seed: int,
    ) -> None:
        self.data = data
        self.rows = rows
        self.device = device
        self._names = {"x", *conditions}
        self._with_mask = with_mask
        self._scales = scales
        self._order = Shuffled(len(rows), seed)

    def batch(self, rows: Tensor) -> dict[str, Tensor]:
        """The batch that holds these rows of the data set."""
        batch = {
            name: send(values, self.device)
            for name, values in self.data.batch(rows).items()
            if name in self._names
        }
        for name, scale in self._scales.items():
            batch[name] = scale.standardise(batch[name])
        for name in self._with_mask:
            batch[mask_name(name)] = torch.ones(len(rows), dtype=torch.bool, device=self.device)
        return batch

    def batch_for_step(self, number: int, size: int, *, flip: bool) -> dict[str, Tensor]:
        """The batch of step `number`, counted from 0. Its rows depend only on that and the seed."""
        batch = self.batch(self.rows[self._order.take(number * size, size)])
        return flip_together(batch) if flip else batch

    def example(self) -> dict[str, Tensor]:
        """A batch of the first and the last item, for trying an objective out."""
        return self.batch(self.rows[[0, -1]])
