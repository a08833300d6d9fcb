"""How a batch is cut up between processes and passes, without changing its gradient."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from gentools.parallel import Team


class Gradients:
    """Wraps a module in DDP if there are several processes. A `foreign` one may skip weights."""

    def __init__(
        self, network: nn.Module, team: Team, *, compile: str | None, foreign: bool
    ) -> None:
        self._network, self._team, self._foreign = network, team, foreign
        self._trained: list[bool] = []
        self._wrapped: Any = network
        self._parameters = list(network.parameters())
        if compile:
            network.compile(mode=compile)

    def passes(self, n: int, passes: int) -> Iterator[tuple[nn.Module, slice]]:
        """The module to call, and the part of a batch of `n` to call it on, for each pass."""
        module, mine = self._wrap(), self._team.share(n)
        size = math.ceil(len(mine) / passes)
        for start in mine[::size]:
            stop = min(start + size, mine.stop)
            waits = self._team.world_size > 1 and stop < mine.stop
            with module.no_sync() if waits else nullcontext():  # sync once, after the last pass
                yield module, slice(start, stop)

    def compute(
        self,
        losses_of: Callable[[nn.Module, slice], Tensor],
        n: int,
        passes: int,
        scaler: torch.GradScaler,
    ) -> Tensor:
        """For a loop of your own: leave the gradient of a batch's mean loss, and return that."""
        shares = []
        for module, part in self.passes(n, passes):
            share = losses_of(module, part).sum() / n  # parts may differ in size
            scaler.scale(share * self._team.world_size).backward()  # DDP averages; we want the sum
            shares.append(share.detach())
        return self._team.sum({"loss": torch.stack(shares).sum()})["loss"]

    def _wrap(self) -> Any:
        """DDP must be told again whenever a part is frozen or unfrozen."""
        trained = [parameter.requires_grad for parameter in self._parameters]
        if not any(trained):
            raise ValueError("the whole network is frozen; unfreeze a part of it to train")
        if trained != self._trained and self._team.world_size > 1:
            wrapped = DistributedDataParallel(self._network, find_unused_parameters=self._foreign)
            self._trained, self._wrapped = trained, wrapped
        return self._wrapped
