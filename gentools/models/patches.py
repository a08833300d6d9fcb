"""Split items into sequences of patches, which are the tokens of a transformer."""

import math
from collections.abc import Sequence

from einops import rearrange
from torch import Tensor
from torch.nn.functional import pad


class Patches:
    """Splits items of one `shape` into patches, row by row, with at most `across` on each side.

    There are `count` patches, each with `size` numbers. A signal is treated as an image that is
    one pixel high, and a point as a signal with one channel. A side that is not a multiple of the
    patch's side is padded with zeros.
    """

    def __init__(self, shape: Sequence[int], across: int) -> None:
        if len(shape) == 1:
            channels, height, width = 1, 1, shape[0]
        elif len(shape) == 2:
            channels, height, width = shape[0], 1, shape[1]
        else:
            channels, height, width = shape
        patch_height = math.ceil(height / across)
        patch_width = math.ceil(width / across)
        rows = math.ceil(height / patch_height)
        columns = math.ceil(width / patch_width)

        self.shape = tuple(shape)
        self.count = rows * columns
        self.size = channels * patch_height * patch_width
        self._image_shape = channels, height, width
        self._padding = 0, columns * patch_width - width, 0, rows * patch_height - height
        self._axes = {"rows": rows, "p": patch_height, "q": patch_width}

    def cut(self, x: Tensor) -> Tensor:
        """Split a batch into patches: (batch, *shape) -> (batch, count, size)."""
        padded = pad(x.reshape(len(x), *self._image_shape), self._padding)
        return rearrange(padded, "b c (rows p) (cols q) -> b (rows cols) (c p q)", **self._axes)

    def join(self, patches: Tensor) -> Tensor:
        """Put patches together again: (batch, count, size) -> (batch, *shape)."""
        padded = rearrange(patches, "b (rows cols) (c p q) -> b c (rows p) (cols q)", **self._axes)
        _, height, width = self._image_shape
        return padded[:, :, :height, :width].reshape(len(patches), *self.shape)
