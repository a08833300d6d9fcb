"""A small convolutional autoencoder, for latent diffusion on a CPU."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import silu

from gentools.models.blocks import zeroed


class PlainBlock(nn.Module):
    """A residual block of two convolutions.

    It has no normalisation, so its output at one place depends only on the input near that place.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = zeroed(nn.Conv2d(width, width, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        correction: Tensor = self.second(silu(self.first(x)))
        return x + correction


class ConvAutoencoder(nn.Module):
    """Maps a picture to a grid of latents with `encode`, and back again with `decode`.

    Args:
        channels: 1 for greyscale, 3 for colour.
        widths: the channels at half the resolution, at a quarter, and so on. With three widths,
            one latent stands for 8 x 8 pixels.
        encoder_blocks: the number of residual blocks at each of those resolutions.
        decoder_blocks: the same for the decoder.
        latent_channels: the numbers in one latent.
    """

    def __init__(
        self,
        channels: int,
        *,
        widths: Sequence[int],
        encoder_blocks: Sequence[int],
        decoder_blocks: Sequence[int],
        latent_channels: int,
    ) -> None:
        super().__init__()
        self.downsampling = 2 ** len(widths)
        self.latent_channels = latent_channels
        levels = list(pairwise([channels, *widths]))  # the widths before and after each halving

        self.encoder = nn.Sequential()
        for (fine, coarse), blocks in zip(levels, encoder_blocks, strict=True):
            self.encoder.append(nn.Conv2d(fine, coarse, 4, stride=2, padding=1))
            self.encoder.extend(PlainBlock(coarse) for _ in range(blocks))
        self.encoder.append(nn.Conv2d(widths[-1], latent_channels, 1))

        self.decoder = nn.Sequential(nn.Conv2d(latent_channels, widths[-1], 3, padding=1))
        for (fine, coarse), blocks in zip(levels[::-1], decoder_blocks[::-1], strict=True):
            self.decoder.extend(PlainBlock(coarse) for _ in range(blocks))
            self.decoder.append(nn.ConvTranspose2d(coarse, fine, 4, stride=2, padding=1))

    def encode(self, x: Tensor) -> Tensor:
        """Return the latents of a batch of pictures.

        Each item's latents are scaled to a mean square of 1. Otherwise the encoder could escape
        the noise that training adds to them, by making them larger.
        """
        z: Tensor = self.encoder(x).float()
        return z * (z.square().mean(dim=(1, 2, 3), keepdim=True) + 1e-6).rsqrt()

    def decode(self, z: Tensor) -> Tensor:
        """Return the pictures for a batch of latents."""
        x: Tensor = self.decoder(z)
        return x
