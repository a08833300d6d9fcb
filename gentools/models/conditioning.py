"""Embed the time and the class as one vector, which conditions every block of a network."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu


def sinusoidal_embedding(time: Tensor, width: int) -> Tensor:
    """Embed each time as cosines and sines: (batch,) -> (batch, width).

    The frequencies decrease geometrically from 1 toward 1 / 10,000 (Vaswani et al. 2017).
    """
    half = width // 2
    frequencies = 10_000 ** -(torch.arange(half, device=time.device) / half)  # (half,)
    angles = time[:, None] * frequencies  # (batch, half)
    return torch.cat([angles.cos(), angles.sin()], dim=1)


def embed_label(table: nn.Embedding, label: Tensor | None) -> Tensor:
    """Look up each class in a table whose row 0 means "no class".

    The label -1 selects row 0, and class k selects row k + 1. The result is (batch, width). If
    `label` is None, it is row 0 alone, with the shape (width,).
    """
    if label is None:
        return table.weight[0]
    embedding: Tensor = table(label + 1)
    return embedding


class Conditioning(nn.Module):
    """Sums the embeddings of the time, the class and any caption, giving (batch, width).

    A label of -1, or no label at all, means "no class" and has a learned embedding of its own.
    Classifier-free guidance uses it for the unconditional prediction.
    """

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.width = width
        self.time = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.label = nn.Embedding(1 + classes, width)

    def forward(
        self, time: Tensor, label: Tensor | None, text_embedding: Tensor | float = 0
    ) -> Tensor:
        sinusoids = sinusoidal_embedding(time, self.width).to(self.label.weight.dtype)
        return silu(self.time(sinusoids) + embed_label(self.label, label) + text_embedding)
