"""The gradient of one batch, however it is cut up between processes and passes."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from gentools.parallel import Team


class Gradients:
    """Leaves in `network` the gradient of the mean loss over a whole batch."""

    def __init__(
        self, network: nn.Module, team: Team, *, compile: str | None, foreign: bool
    ) -> None:
        self._network, self._team, self._compile, self._foreign = network, team, compile, foreign
        self._parameters = list(network.parameters())
        self._trained: list[bool] = []
        self._wrapped: Any = network

    def compute(
        self,
        losses_of: Callable[[nn.Module, slice], Tensor],
        n: int,
        passes: int,
        scaler: torch.GradScaler,
    ) -> Tensor:
        """Returns the mean loss. `losses_of` gives one loss for each item in part of the batch."""
        team, mine, shares = self._team, self._team.share(n), []
        with team.talking():
            network = self._wrap()
            size = math.ceil(len(mine) / passes)
            for start in mine[::size]:
                stop = min(start + size, mine.stop)
                # The processes compare notes only once, after their last pass.
                with network.no_sync() if team.size > 1 and stop < mine.stop else nullcontext():
                    # Not the part's own mean, since parts may differ in size.
                    share = losses_of(network, slice(start, stop)).sum() / n
                    # DDP averages the processes' gradients, and we want their sum.
                    scaler.scale(share * team.size).backward()
                shares.append(share.detach())
            loss = torch.stack(shares).sum()
            if team.size > 1:
                dist.all_reduce(loss)
        return loss

    def _wrap(self) -> Any:
        """DDP must be told again whenever a part is frozen or unfrozen."""
        trained = [parameter.requires_grad for parameter in self._parameters]
        if not any(trained):
            raise ValueError("the whole network is frozen; unfreeze a part of it to train")
        if trained != self._trained:
            self._trained, self._wrapped = trained, self._network
            if self._team.size > 1:  # a network of the user's own may leave some weights unused
                self._wrapped = DistributedDataParallel(
                    self._network, find_unused_parameters=self._foreign
                )
            if self._compile:
                self._wrapped = torch.compile(self._wrapped, mode=self._compile)
        return self._wrapped
