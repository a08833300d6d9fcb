"""The networks of an autoregressive flow. `gentools.objectives.tarflow` has the flow itself."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gentools.models.patches import Patches
from gentools.models.transformer import Cache, NextToken

MAX_LOG_SCALE = 4  # This soft limit keeps an unusual patch from causing an overflow.


class FlowBlock(nn.Module):
    """Predicts an affine transform, a shift `mu` and a `log_scale`, from the earlier patches.

    `real` is a mask of shape (patches, patch_size), which is 1 for data and 0 for padding. Both
    outputs are 0 on the padding, so the transform leaves it unchanged.
    """

    real: Tensor

    def __init__(self, real: Tensor, classes: int, **sizes: int) -> None:
        super().__init__()
        self.register_buffer("real", real, persistent=False)
        patches, patch_size = real.shape
        self.next = NextToken(patches, patch_size, 2 * patch_size, classes, **sizes)

    def forward(self, z: Tensor, label: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return `(mu, log_scale)` for all patches. Like `z`, each is (batch, patches, size)."""
        return _shift_and_log_scale(self.next(z, label), self.real)

    def step(self, z: Tensor, i: int, label: Tensor | None, cache: Cache) -> tuple[Tensor, Tensor]:
        """Return `(mu, log_scale)` for patch `i` alone, once `cache` holds all earlier patches."""
        return _shift_and_log_scale(self.next.step(z, i, label, cache), self.real[i])


class FlowNetwork(nn.Module):
    """The blocks of a TarFlow, which read the patches alternately forward and in reverse.

    Args:
        shape: the shape of one item.
        classes: labels run from 0 to `classes - 1`.
        across: the most patches along each side.
        blocks: the number of flow blocks.
        sizes: the `width` and the `layers` of each block's transformer.
    """

    def __init__(
        self, shape: Sequence[int], classes: int = 0, *, across: int, blocks: int, **sizes: int
    ) -> None:
        super().__init__()
        self.patches = Patches(shape, across)
        real = self.patches.cut(torch.ones(1, *shape))[0]  # Padding shows as zeros.
        self.blocks = nn.ModuleList()
        for i in range(blocks):
            is_reversed = i % 2 == 1
            self.blocks.append(FlowBlock(real.flip(0) if is_reversed else real, classes, **sizes))


def _shift_and_log_scale(outputs: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """Split the transformer's outputs in two, limit the log scale, and mask the padding."""
    mu, log_scale = outputs.chunk(2, dim=-1)
    return real * mu, real * MAX_LOG_SCALE * torch.tanh(log_scale / MAX_LOG_SCALE)
