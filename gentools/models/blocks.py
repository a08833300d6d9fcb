"""The blocks of a U-Net. Each is residual: it starts as the identity, and learns a correction."""

from typing import TypeVar

from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle, scaled_dot_product_attention, silu

HEADS = 4  # of each attention block

Layer = TypeVar("Layer", nn.Conv2d, nn.Linear)


def zeroed(layer: Layer) -> Layer:
    """Initialise a layer's weights and bias to zero, so that its output starts at zero."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def image_norm(width: int) -> nn.Module:
    """Return a group normalisation with one group, which works best in narrow layers."""
    return nn.GroupNorm(1, width)


def shuffle_to_size(h: Tensor, factor: int, like: Tensor) -> Tensor:
    """Upsample `h` by turning channels into pixels, and crop it to the image size of `like`.

    The shape goes from (batch, channels * factor**2, height, width) to (batch, channels,
    height * factor, width * factor). The crop is needed because downsampling rounds a size up.
    """
    height, width = like.shape[2:]
    return pixel_shuffle(h, factor)[:, :, :height, :width]


class ResidualBlock(nn.Module):
    """Two convolutions. Between them, the condition vector scales and shifts every channel."""

    def __init__(self, width: int, condition_width: int, dropout: float) -> None:
        super().__init__()
        self.norm = image_norm(width)
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.modulation = nn.Linear(condition_width, 2 * width)
        self.dropout = nn.Dropout(dropout)
        self.second = zeroed(nn.Conv2d(width, width, 3, padding=1))

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        # x is (batch, channels, height, width), and condition is (batch, condition_width).
        scale, shift = rearrange(self.modulation(condition), "b (two c) -> two b c 1 1", two=2)
        h = self.first(silu(self.norm(x)))
        h = silu(h * (1 + scale) + shift)
        correction: Tensor = self.second(self.dropout(h))
        return x + correction


class Attention(nn.Module):
    """Multi-head self-attention between all the positions of a feature map."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = image_norm(width)
        self.qkv = nn.Conv2d(width, 3 * width, 1)
        self.out = zeroed(nn.Conv2d(width, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.norm(x))  # (batch, 3 * channels, height, width)
        # The queries, keys and values are each (batch, heads, positions, channels / heads).
        q, k, v = rearrange(qkv, "b (three n c) h w -> three b n (h w) c", three=3, n=HEADS)
        h = scaled_dot_product_attention(q, k, v)
        correction: Tensor = self.out(rearrange(h, "b n (h w) c -> b (n c) h w", h=x.shape[2]))
        return x + correction


class Stage(nn.Module):
    """The residual blocks at one resolution. With `attention`, each is followed by attention."""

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
