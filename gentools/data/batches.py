"""Serve a data set in shuffled batches, in an order that depends only on a seed."""

import math
from collections.abc import Iterator
from itertools import count

import torch
from torch import Tensor

from gentools._arguments import require_count
from gentools._seeds import derive_seed, seeded
from gentools.data.dataset import Dataset
from gentools.data.transforms import random_flip

ItemsAndLabels = tuple[Tensor, Tensor | None]


class Shuffled:
    """An endless queue of the indices 0 to `n - 1`, in a new random order for each epoch.

    Any part of the queue can be computed from the seed, so a resumed run only needs to know how
    many items it has seen. A batch may cross from one epoch into the next. So every batch is full,
    and no item is dropped.
    """

    def __init__(self, n: int, seed: int) -> None:
        self.n = n
        self.seed = seed
        self._epoch = -1
        self._order = torch.empty(0)

    def take(self, start: int, length: int) -> Tensor:
        """Return `length` indices, from position `start` of the queue."""
        first_epoch, offset = divmod(start, self.n)
        last_epoch = (start + length - 1) // self.n
        orders = [self._order_of(epoch) for epoch in range(first_epoch, last_epoch + 1)]
        queue = orders[0] if len(orders) == 1 else torch.cat(orders)  # `cat` would make a copy.
        return queue[offset : offset + length]

    def _order_of(self, epoch: int) -> Tensor:
        if epoch != self._epoch:
            generator = torch.Generator().manual_seed(derive_seed(self.seed, "order", epoch))
            self._order = torch.randperm(self.n, generator=generator)
            self._epoch = epoch
        return self._order


class Batches:
    """A data loader for your own training loops: `for x0, label in Batches(data, 64): ...`.

    Each loop over it is one epoch, in a new order. An epoch has every item once, so its last batch
    may be short. With `flip`, each picture is mirrored with probability one half.
    """

    def __init__(
        self,
        data: Dataset,
        batch_size: int,
        *,
        shuffle: bool = True,
        flip: bool = False,
        seed: int = 0,
    ) -> None:
        require_count("batch_size", batch_size)
        if flip and data.kind != "pictures":
            raise ValueError(f"flip is for pictures, and {data.name} holds {data.kind}")
        self._data = data
        self._size = batch_size
        self._flip = flip
        self._seed = seed
        self._shuffled = Shuffled(len(data), seed) if shuffle else None
        self._served = 0  # The number of items in all the epochs that have been started.

    def __len__(self) -> int:
        return math.ceil(len(self._data) / self._size)

    def __iter__(self) -> Iterator[ItemsAndLabels]:
        n, epoch_start = len(self._data), self._served
        self._served += n
        for start in range(0, n, self._size):
            yield self._batch(epoch_start + start, min(self._size, n - start))

    def endless(self) -> Iterator[ItemsAndLabels]:
        """Yield full batches without end. A batch may cross from one epoch into the next."""
        return (self._batch(start, self._size) for start in count(0, self._size))

    def _batch(self, start: int, length: int) -> ItemsAndLabels:
        if self._shuffled is None:
            indices = torch.arange(start, start + length) % len(self._data)
        else:
            indices = self._shuffled.take(start, length)
        with seeded(derive_seed(self._seed, "batch", start)):
            x0, label = self._data[indices]
            if self._flip:
                x0 = random_flip(x0)
        return x0, label
