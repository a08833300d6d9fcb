"""A diffusion transformer, or DiT (Peebles and Xie 2023), with cross-attention to a caption."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad, silu

from gentools.models.blocks import ResidualBlock, shuffle_to_size, zeroed
from gentools.models.conditioning import Conditioning
from gentools.models.transformer import SelfAttention, Transformer, attend, learned

LONGEST = 64  # the most tokens that a caption can have


class TextEncoder(nn.Module):
    """A transformer with one layer, which encodes a batch of captions.

    The captions come in one of two forms. In both, zeros are padding.

    - With `words`, they are word numbers from 1 to `words`, with the shape (batch, length).
    - With `features`, they are the output of a pretrained encoder, (batch, length, features).

    A start token is put before every caption, so that an empty caption still has a token.
    """

    def __init__(self, width: int, words: int = 0, features: int = 0) -> None:
        super().__init__()
        # This is made in both cases, because the later weights that a seed gives depend on it.
        word_vectors = learned(1 + words, width)
        self.words: nn.Module
        if features:
            self.words = nn.Linear(features, width)
            start_token = torch.zeros(1, features)
        else:
            self.words = nn.Embedding.from_pretrained(word_vectors, freeze=False)
            start_token = torch.zeros(1, dtype=torch.long)
        self.position = learned(1 + LONGEST, width)
        self.transformer = Transformer(width, layers=1)
        self.summary = nn.Linear(width, width)
        self.start_token = nn.Buffer(start_token, persistent=False)

    def forward(self, text: Tensor | None, batch: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the encoded tokens, their attention mask, and one embedding for each caption.

        The shapes are (batch, tokens, width), (batch, 1, 1, tokens) and (batch, width).
        """
        start = self.start_token.expand(batch, *self.start_token.shape)
        text = start if text is None else torch.cat([start, text], dim=1)

        is_nonzero = torch.atleast_3d(text).ne(0).any(dim=2)  # (batch, tokens)
        is_token = pad(is_nonzero[:, 1:], (1, 0), value=True)  # The start token is not padding.
        mask = is_token[:, None, None]

        tokens = self.transformer(self.words(text) + self.position[: text.shape[1]], mask)
        mean = (tokens * is_token[:, :, None]).sum(dim=1) / is_token.sum(dim=1, keepdim=True)
        return tokens, mask, self.summary(mean)


class CrossAttention(nn.Module):
    """Attention with queries from the image's patches, and keys and values from the caption."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.q = nn.Linear(width, width)
        self.kv = nn.Linear(width, 2 * width)
        self.out = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        k, v = self.kv(tokens).chunk(2, dim=2)  # each (batch, tokens, width)
        out: Tensor = self.out(attend(self.q(x), k, v, mask))  # (batch, patches, width)
        return out


class DiTBlock(nn.Module):
    """A transformer layer with adaLN-Zero conditioning.

    The condition vector scales and shifts the normalised input of the attention and of the MLP,
    and gates their outputs. The gates start at zero, so the block starts as the identity.
    """

    def __init__(self, width: int, cross_attention: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.modulation = zeroed(nn.Linear(width, 6 * width))
        self.attention = SelfAttention(width)
        self.cross = CrossAttention(width) if cross_attention else None
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )

    def forward(
        self,
        x: Tensor,
        condition: Tensor,
        text_tokens: Tensor | None = None,
        text_mask: Tensor | None = None,
    ) -> Tensor:
        # x is (batch, patches, width), and each of the six modulations is (batch, 1, width).
        modulations = self.modulation(condition)[:, None].chunk(6, dim=2)
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = modulations

        x = x + gate * self.attention(self.norm(x) * (1 + scale) + shift)
        if self.cross is not None:
            x = x + self.cross(self.norm(x), text_tokens, text_mask)
        out: Tensor = x + mlp_gate * self.mlp(self.norm(x) * (1 + mlp_scale) + mlp_shift)
        return out


class DiT(nn.Module):
    """A diffusion transformer for images of any size.

    It maps `(x, time, label, text)` to a tensor with the shape of `x`. The paper's DiT works on an
    autoencoder's latents. This one works on pixels, so convolutions downsample the image to
    patches before the transformer, and restore the detail after it.

    Args:
        channels: 1 for greyscale, 3 for colour.
        classes: labels run from 0 to `classes - 1`.
        widths: the channels at half the resolution, at a quarter, and so on. The transformer
            comes one halving later, so two widths give patches of 8 x 8 pixels.
        width: the transformer's width, a multiple of 32.
        layers: the number of transformer blocks.
        text: `{"words": n}` for captions as word numbers from 1 to n, `{"features": n}` for a
            pretrained encoder's n features for each token, or None for no captions.
    """

    def __init__(
        self,
        channels: int,
        classes: int = 0,
        *,
        widths: Sequence[int] = (16, 48),
        width: int = 96,
        layers: int = 2,
        text: dict[str, int] | None = None,
    ) -> None:
        super().__init__()
        level_pairs = list(pairwise([*widths, width]))  # the widths before and after each halving
        self.text = TextEncoder(width, **text) if text else None
        self.conditioning = Conditioning(width, classes)

        self.stem = nn.Conv2d(channels, widths[0], 5, stride=2, padding=2)
        self.down = nn.ModuleList(ResidualBlock(fine, width, dropout=0) for fine in widths)
        self.shrink = nn.ModuleList(
            nn.Conv2d(fine, coarse, 3, stride=2, padding=1) for fine, coarse in level_pairs
        )

        self.position = learned(1, width, 4, 4)  # It is resized to the grid of patches.
        self.blocks = nn.ModuleList(
            DiTBlock(width, cross_attention=bool(text)) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width, elementwise_affine=False)

        self.grow = nn.ModuleList(nn.Conv2d(coarse, 4 * fine, 1) for fine, coarse in level_pairs)
        self.up = nn.ModuleList(ResidualBlock(fine, width, dropout=0) for fine in widths)
        self.head = zeroed(nn.Conv2d(widths[0], 4 * channels, 3, padding=1))
        self.gate = zeroed(nn.Linear(width, 1))

    def forward(
        self, x: Tensor, time: Tensor, label: Tensor | None = None, text: Tensor | None = None
    ) -> Tensor:
        if self.text is None and text is not None:
            raise ValueError("this DiT was built without a text encoder, so it takes no text")
        if self.text is None:
            text_tokens, text_mask, text_embedding = None, None, 0
        else:
            text_tokens, text_mask, text_embedding = self.text(text, len(x))
        condition = self.conditioning(time, label, text_embedding)  # (batch, width)

        # 1. Downsample, until each position of the feature map is one patch.
        h = self.stem(x)
        skips = []
        for block, shrink in zip(self.down, self.shrink, strict=True):
            h = block(h, condition)
            skips.append(h)
            h = shrink(h)

        # 2. Run the transformer on the sequence of patches.
        position = interpolate(self.position, h.shape[2:], mode="bilinear")
        patches = rearrange(h + position, "b c h w -> b (h w) c")  # (batch, patches, width)
        for block in self.blocks:
            patches = block(patches, condition, text_tokens, text_mask)
        h = rearrange(self.norm(patches), "b (h w) c -> b c h w", h=h.shape[2])

        # 3. Upsample, and add the skip connections.
        for block, grow in zip(self.up[::-1], self.grow[::-1], strict=True):
            skip = skips.pop()
            h = block(skip + shuffle_to_size(grow(h), 2, like=skip), condition)

        # As in the U-Net, a learned gate adds a multiple of the input to the output.
        gate: Tensor = self.gate(condition)  # (batch, 1)
        out = shuffle_to_size(self.head(silu(h)), 2, like=x)
        return out + gate[:, :, None, None] * x

    def hidden_layers(self) -> list[nn.Module]:
        """Return the layers that the Muon optimiser may train.

        The modulation layers are left out, because they are large and learn as well without Muon.
        """
        return [
            layer
            for name, layer in self.named_modules()
            if isinstance(layer, nn.Conv2d | nn.Linear) and "modulation" not in name
        ]
