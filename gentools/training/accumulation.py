"""Splitting a batch between processes and between passes, without changing its gradient."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from torch import nn
from torch.nn.parallel import DistributedDataParallel

from gentools.parallel import Team


class Accumulation:
    """Gradient accumulation, over one process or several.

    With several processes, the module is wrapped in `DistributedDataParallel` (DDP), which
    averages their gradients. Set `may_skip_weights` if a forward pass might not use every weight.
    """

    def __init__(self, module: nn.Module, team: Team, *, may_skip_weights: bool) -> None:
        self._module = module
        self._parameters = list(module.parameters())
        self._team = team
        self._may_skip_weights = may_skip_weights
        self._wrapped: Any = module
        self._trainable_when_wrapped: list[bool] = []

    def micro_batches(self, n: int, passes: int) -> Iterator[tuple[nn.Module, slice]]:
        """Split this process's rows of a batch of `n` into at most `passes` micro-batches.

        For each one, yield the module to call and the rows to call it on. Run the backward pass
        before asking for the next one.
        """
        module = self._wrap()
        my_rows = self._team.share(n)
        size = math.ceil(len(my_rows) / passes)
        for start in my_rows[::size]:
            stop = min(start + size, my_rows.stop)
            # The processes exchange their gradients only once, after the last micro-batch.
            delays_sync = self._team.world_size > 1 and stop < my_rows.stop
            with module.no_sync() if delays_sync else nullcontext():
                yield module, slice(start, stop)

    def _wrap(self) -> Any:
        """The module to call. DDP must be set up again whenever a weight is frozen or unfrozen."""
        trainable = [parameter.requires_grad for parameter in self._parameters]
        if not any(trainable):
            raise ValueError("the whole network is frozen; unfreeze a part of it to train")
        if self._team.world_size > 1 and trainable != self._trainable_when_wrapped:
            self._wrapped = DistributedDataParallel(
                self._module, find_unused_parameters=self._may_skip_weights
            )
            self._trainable_when_wrapped = trainable
        return self._wrapped
