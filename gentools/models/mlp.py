"""A multilayer perceptron (MLP): the diffusion network for points."""

from torch import Tensor, nn

from gentools.models.blocks import zeroed
from gentools.models.conditioning import Conditioning


class MLP(nn.Module):
    """A residual MLP that maps `(x, time, label)` to a tensor with the shape of `x`.

    Args:
        dimensions: the coordinates of each point, so `x` is (batch, dimensions).
        classes: labels run from 0 to `classes - 1`; 0 makes the network unconditional.
        width: the number of hidden features.
        blocks: the number of residual blocks.
    """

    def __init__(
        self, dimensions: int, classes: int = 0, *, width: int = 128, blocks: int = 3
    ) -> None:
        super().__init__()
        self.conditioning = Conditioning(width, classes)
        self.stem = nn.Linear(dimensions, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(blocks)
        )
        self.head = zeroed(nn.Linear(width, dimensions))

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        condition = self.conditioning(time, label)  # (batch, width)
        h = self.stem(x)  # (batch, width)
        for block in self.blocks:
            h = h + block(h + condition)
        out: Tensor = self.head(h)
        return out
