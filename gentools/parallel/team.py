"""The few things that the processes of one job do together."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    """This process is number `rank` of `size`. Get one from `join`.

    Every process runs the same program, and must make the same calls in the same order, since
    each call waits for the others. A team of one needs no set-up and waits for nobody.
    """

    rank: int = 0
    size: int = 1

    @property
    def world_size(self) -> int:
        """torch's name for `size`."""
        return self.size

    @property
    def is_main(self) -> bool:
        """Whether this is the one process that writes files."""
        return self.rank == 0

    def share(self, n: int) -> range:
        """This process's part of `n` items. Parts differ by at most one, and none is padded."""
        return range(n * self.rank // self.size, n * (self.rank + 1) // self.size)

    def gather(self, mine: T) -> list[T]:
        """What each process has, in order of rank."""
        everyone = [mine] * self.size
        if self.size > 1:
            with self.explain_lost_process():
                dist.all_gather_object(everyone, mine)
        return everyone

    def sharded(self, compute: Callable[[range], Tensor], n: int) -> Tensor:
        """`n` rows, of which each process computes only its share."""
        mine = compute(self.share(n)) if self.share(n) else None
        return torch.cat([part for part in self.gather(mine) if part is not None])

    def sum(self, mine: dict[str, Tensor]) -> dict[str, Tensor]:
        """Each named number, added up over the processes, without leaving the device."""
        if self.size == 1:
            return mine
        totals = torch.stack([*mine.values()])
        dist.all_reduce(totals)
        return dict(zip(mine, totals, strict=True))

    def seed_each_rank(self) -> None:
        """From here on, each process draws other random numbers. The main one keeps its own."""
        if not self.is_main:
            torch.manual_seed(int(torch.randint(2**31, ())) + self.rank)

    def on_main(self, work: Callable[[], T]) -> T:
        """Only the main process does the work. Everyone gets its result, or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.is_main:
            try:
                outcome[0] = work()
            except (ValueError, OSError) as error:
                outcome[1] = error
        with self.explain_lost_process():
            dist.broadcast_object_list(outcome, src=0)
        if outcome[1] is not None:
            raise outcome[1]
        result: T = outcome[0]
        return result

    @contextmanager
    def explain_lost_process(self) -> Iterator[None]:
        """Put it plainly if, inside the block, another process turns out to be gone."""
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

    leads, led = is_main, on_main  # their names in version 0.1


ALONE = Team()
