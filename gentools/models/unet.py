"""A U-Net: the usual network for diffusion on images.

It downsamples the image to find its overall structure, and upsamples it again. Skip connections
carry the fine detail from the first half to the second.
"""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import interpolate, silu

from gentools.models.blocks import HEADS, Stage, image_norm, shuffle_to_size, zeroed
from gentools.models.conditioning import Conditioning


class UNet(nn.Module):
    """A U-Net that maps `(x, time, label)` to a tensor with the shape of `x`, at any image size.

    Args:
        channels: 1 for greyscale, 3 for colour.
        classes: labels run from 0 to `classes - 1`; 0 makes the network unconditional.
        widths: the channels at each level. Each level has half the resolution of the one before.
        blocks: residual blocks per level, on the way down and again on the way up.
        patch: the first level works on `patch` x `patch` pixels at a time. At 2, no layer
            runs at full resolution, which makes the network much faster on a CPU.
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
        self.shrink = nn.ModuleList(
            nn.Conv2d(fine, coarse, 3, stride=2, padding=1) for fine, coarse in pairwise(widths)
        )
        self.middle = stage(len(widths) - 1)
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(stage(level) for level in range(len(widths) - 1))

        self.norm = image_norm(widths[0])
        self.head = zeroed(nn.Conv2d(widths[0], channels * patch**2, 3, padding=1))
        self.gate = zeroed(nn.Linear(condition_width, 1))

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        condition = self.conditioning(time, label)  # (batch, condition_width)
        h = self.stem(x)  # (batch, widths[0], height / patch, width / patch)

        # 1. Downsample, and keep each level's features for its skip connection.
        skips = []
        for stage, shrink in zip(self.down, self.shrink, strict=True):
            h = stage(h, condition)
            skips.append(h)
            h = shrink(h)  # half the height and the width

        # 2. Work at the lowest resolution.
        h = self.middle(h, condition)

        # 3. Upsample, and add each level's skip connection.
        for stage, narrow in zip(self.up[::-1], self.narrow[::-1], strict=True):
            skip = skips.pop()
            h = interpolate(narrow(h), size=skip.shape[2:])  # now the shape of `skip`
            h = stage(skip + h, condition)

        h = self.head(silu(self.norm(h)))  # (batch, channels * patch**2, height / patch, ...)
        h = shuffle_to_size(h, self.patch, like=x)  # (batch, channels, height, width)

        # Most targets contain a multiple of x itself. A learned gate adds that part directly.
        gate: Tensor = self.gate(condition)  # (batch, 1)
        return h + gate[:, :, None, None] * x
