"""The order in which training meets the data."""

import torch
from torch import Tensor

from gentools._seeds import derive_seed


class Shuffled:
    """An endless queue of the indices 0 to `n - 1`, shuffled afresh for every epoch.

    Any stretch of it follows from the seed alone, so a resumed run need only know how many items
    it has seen. A batch may cross from one epoch to the next: all are full, and none is dropped.
    """

    def __init__(self, n: int, seed: int) -> None:
        self.n = n
        self.seed = seed
        self._epoch = -1
        self._order = torch.empty(0)

    def take(self, start: int, count: int) -> Tensor:
        """The `count` indices from position `start` of the queue."""
        first_epoch, offset = divmod(start, self.n)
        last_epoch = (start + count - 1) // self.n
        orders = [self._order_of(epoch) for epoch in range(first_epoch, last_epoch + 1)]
        return torch.cat(orders)[offset : offset + count]

    def _order_of(self, epoch: int) -> Tensor:
        if epoch != self._epoch:
            generator = torch.Generator().manual_seed(derive_seed(self.seed, "order", epoch))
            self._epoch, self._order = epoch, torch.randperm(self.n, generator=generator)
        return self._order


def random_flip(images: Tensor) -> Tensor:
    """Mirror each picture left to right with probability one half."""
    chosen = torch.rand(len(images), 1, 1, 1) < 0.5
    return torch.where(chosen.to(images.device), images.flip(-1), images)
