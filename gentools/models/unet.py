"""A U-Net: shrink the picture to see its shape, then grow it back to draw the detail."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle, silu

from gentools.models.blocks import HEADS, Stage, picture_norm, zeroed
from gentools.models.conditioning import Conditioning


class UNet(nn.Module):
    """Maps `(x, time, label)` to a tensor shaped like `x`, for pictures of any size.

    Args:
        channels: 1 for grey, 3 for colour.
        classes: labels run from 0 to `classes - 1`; 0 makes the network unconditional.
        widths: the channels at each level. Each level has half the resolution of the last.
        blocks: residual blocks per level, on the way down and again on the way up.
        patch: the first level works on `patch` x `patch` pixels at a time. At 2, no layer
            runs at full resolution, which is most of what makes a CPU fast enough.
        attention: the levels, counted from 0, that have attention.
        dropout: the dropout rate inside each residual block.
    """

    def __init__(
        self,
        channels: int,
        classes: int = 0,
        *,
        widths: Sequence[int],
        blocks: int = 1,
        patch: int = 1,
        attention: Sequence[int] = (),
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if not widths or any(width < 1 or width % HEADS for width in widths):
            raise ValueError(f"widths must be positive multiples of {HEADS}, not {widths}")
        condition_width = 2 * max(widths)

        def stage(level: int) -> Stage:
            return Stage(widths[level], condition_width, blocks, level in attention, dropout)

        self.patch = patch
        self.conditioning = Conditioning(condition_width, classes)
        self.stem = nn.Conv2d(channels, widths[0], 2 * patch + 1, stride=patch, padding=patch)
        self.down = nn.ModuleList(stage(level) for level in range(len(widths) - 1))
        self.shrink = nn.ModuleList(nn.Conv2d(a, b, 3, 2, padding=1) for a, b in pairwise(widths))
        self.middle = stage(len(widths) - 1)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(stage(level) for level in range(len(widths) - 1))
        self.norm = picture_norm(widths[0])
        self.head = zeroed(nn.Conv2d(widths[0], channels * patch**2, 3, padding=1))
        self.gate = zeroed(nn.Linear(condition_width, 1))

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        condition = self.conditioning(time, label)  # (batch, condition_width)
        h = self.stem(x)  # (batch, widths[0], height / patch, width / patch)

        skips = []
        for stage, shrink in zip(self.down, self.shrink, strict=True):
            skips.append(stage(h, condition))
            h = shrink(skips[-1])

        h = self.middle(h, condition)

        for stage, narrow in zip(self.up[::-1], self.narrow[::-1], strict=True):
            skip = skips.pop()
            h = stage(skip + interpolate(narrow(h), size=skip.shape[2:]), condition)

        h = pixel_shuffle(self.head(silu(self.norm(h))), self.patch)
        h = h[:, :, : x.shape[2], : x.shape[3]]  # a size that `patch` does not divide grew a little

        # Most targets contain a multiple of x itself. The gate passes that part straight through.
        gate: Tensor = self.gate(condition)
        return h + gate[:, :, None, None] * x
