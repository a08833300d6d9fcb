"""A process group, and the collective operations that gentools uses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    """A process group of `world_size` processes, in which this one has the number `rank`.

    Get one from `join`. Every process runs the same program. They must all call the collective
    methods (`gather`, `sharded`, `sum` and `on_main`) in the same order, because each call waits
    for the other processes. A group of one process needs no set-up, and never waits.
    """

    rank: int = 0
    world_size: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this is rank 0, the only process that writes files."""
        return self.rank == 0

    def share(self, n: int) -> range:
        """Return the indices of this process's shard of `n` items.

        Every item is in exactly one shard, and the sizes of the shards differ by at most one.
        """
        start = n * self.rank // self.world_size
        stop = n * (self.rank + 1) // self.world_size
        return range(start, stop)

    def gather(self, value: T) -> list[T]:
        """Return the `value` of every process, in order of rank. This is an all-gather."""
        values = [value] * self.world_size
        if self.world_size > 1:
            with self.explain_lost_process():
                dist.all_gather_object(values, value)
        return values

    def sharded(self, compute: Callable[[range], Tensor], n: int) -> Tensor:
        """Return `n` rows on every process. Each calls `compute` for its own shard of them."""
        indices = self.share(n)
        shard = compute(indices) if len(indices) > 0 else None
        return torch.cat([rows for rows in self.gather(shard) if rows is not None])

    def sum(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return each named scalar, summed over the processes on its device (an all-reduce)."""
        if self.world_size == 1:
            return values
        totals = torch.stack(list(values.values()))
        dist.all_reduce(totals)
        return dict(zip(values, totals, strict=True))

    def seed_each_rank(self) -> None:
        """Give each process its own random seed. Rank 0 keeps its current random state."""
        if not self.is_main:
            torch.manual_seed(int(torch.randint(2**31, ())) + self.rank)

    def on_main(self, work: Callable[[], T]) -> T:
        """Call `work` on rank 0 only, and return its result on every process.

        If it raises a `ValueError` or an `OSError`, every process raises that error.
        """
        if self.world_size == 1:
            return work()
        message: list[Any] = [None, None]  # the result, and the error
        if self.is_main:
            try:
                message = [work(), None]
            except (ValueError, OSError) as error:
                message = [None, error]
        with self.explain_lost_process():
            dist.broadcast_object_list(message, src=0)
        result, raised = message
        if raised is not None:
            raise raised
        return cast(T, result)

    @contextmanager
    def explain_lost_process(self) -> Iterator[None]:
        """Replace torch's communication errors inside the block with ones that say what to do."""
        try:
            yield
        except RuntimeError as error:
            if "Duplicate GPU" in str(error):
                raise ValueError("two processes share a GPU; start one for each GPU") from error
            if isinstance(error, dist.DistError) or "gloo" in str(error).lower():
                raise ConnectionError(
                    f"process {self.rank} has lost touch with the rest of its job.\n"
                    "Launch the same command again; a training run resumes."
                ) from error
            raise


# The group of a program that runs as a single process.
ALONE = Team()
