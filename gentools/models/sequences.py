"""An MLP for short lines of text. On a CPU, it learns addition much faster than a transformer."""

from collections.abc import Sequence

from torch import Tensor, nn

from gentools.models.blocks import zeroed
from gentools.models.conditioning import Conditioning


class GatedBlock(nn.Module):
    """A residual block with a SwiGLU activation (Shazeer 2020).

    It multiplies pairs of features, which makes interactions between two tokens easy to learn.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widen = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.out = nn.Linear(width, width)

    def forward(self, h: Tensor) -> Tensor:
        gate, value = self.widen(h).chunk(2, dim=1)  # each (batch, width)
        correction: Tensor = self.out(nn.functional.silu(gate) * value)
        return h + correction


class SequenceMLP(nn.Module):
    """Maps `(x, time, label)` to a tensor with the shape of `x`, (batch, symbols, length).

    Each position of `x` is a one-hot vector. The whole sequence is flattened into one input.
    """

    def __init__(self, shape: Sequence[int], classes: int, *, width: int, blocks: int) -> None:
        super().__init__()
        if len(shape) != 2:
            raise ValueError(f"this network is for text, and not items of shape {tuple(shape)}")
        symbols, length = shape
        self.stem = nn.Linear(symbols * length, width)
        # Only `length` of the inputs are 1, so this gives the stem's output a variance of about 1.
        nn.init.normal_(self.stem.weight, std=length**-0.5)
        self.conditioning = Conditioning(width, classes)
        self.blocks = nn.Sequential(*(GatedBlock(width) for _ in range(blocks)))
        self.head = nn.Sequential(nn.LayerNorm(width), zeroed(nn.Linear(width, symbols * length)))

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        h = self.stem(x.flatten(1)) + self.conditioning(time, label)  # (batch, width)
        out: Tensor = self.head(self.blocks(h))
        return out.view(x.shape)

    def hidden_layers(self) -> list[nn.Module]:
        """Return the layers that the Muon optimiser may train."""
        return [layer for layer in self.blocks.modules() if isinstance(layer, nn.Linear)]
