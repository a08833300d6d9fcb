"""The layers that a U-Net repeats. Each starts as the identity and learns a correction."""

from typing import TypeVar

from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

HEADS = 4

Layer = TypeVar("Layer", nn.Conv2d, nn.Linear)


def zeroed(layer: Layer) -> Layer:
    """Start a layer at zero, so that it adds nothing until it has learned something."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def picture_norm(width: int) -> nn.Module:
    """Normalise each picture as a whole. In narrow layers, that beats groups of channels."""
    return nn.GroupNorm(1, width)


class ResidualBlock(nn.Module):
    """Two convolutions, between which the time and class scale and shift every channel."""

    def __init__(self, width: int, condition_width: int, dropout: float) -> None:
        super().__init__()
        self.norm = picture_norm(width)
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.modulation = nn.Linear(condition_width, 2 * width)
        self.dropout = nn.Dropout(dropout)
        self.second = zeroed(nn.Conv2d(width, width, 3, padding=1))

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        scale, shift = rearrange(self.modulation(condition), "b (two c) -> two b c 1 1", two=2)
        h = self.first(silu(self.norm(x)))
        h = silu(h * (1 + scale) + shift)
        correction: Tensor = self.second(self.dropout(h))
        return x + correction


class Attention(nn.Module):
    """Lets every position look at every other, however far away."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = picture_norm(width)
        self.qkv = nn.Conv2d(width, 3 * width, 1)
        self.out = zeroed(nn.Conv2d(width, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.norm(x))
        q, k, v = rearrange(qkv, "b (three n c) h w -> three b n (h w) c", three=3, n=HEADS)
        mixed = scaled_dot_product_attention(q, k, v)
        h: Tensor = self.out(rearrange(mixed, "b n (h w) c -> b (n c) h w", h=x.shape[2]))
        return x + h


class Stage(nn.Module):
    """The work done at one resolution: residual blocks, each followed by attention if asked."""

    def __init__(
        self, width: int, condition_width: int, blocks: int, attention: bool, dropout: float
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            ResidualBlock(width, condition_width, dropout) for _ in range(blocks)
        )
        self.attentions = nn.ModuleList(
            Attention(width) if attention else nn.Identity() for _ in range(blocks)
        )

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        for block, attention in zip(self.blocks, self.attentions, strict=True):
            x = attention(block(x, condition))
        return x
