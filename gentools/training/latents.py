"""The latent space of a run that trains on an autoencoder's latents (Rombach et al. 2022).

The run's objective sees only latents. Everything outside it sees only pictures.
"""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import torch
from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_unshuffle

from gentools.data import to_float
from gentools.models.presets import build

PIXELS_AT_ONCE = 2**17  # The autoencoder works on so many pixels at a time, to limit its memory.
SMALLEST_STD = 1e-3  # A latent channel that the encoder does not use must not be magnified.


class LatentConfig(BaseModel, frozen=True):
    """What a run stores about its autoencoder, beside the weights."""

    network: dict[str, Any]  # a description like those in `PRESETS`
    channels: PositiveInt  # of the pictures that the autoencoder takes
    picture_shape: tuple[PositiveInt, PositiveInt, PositiveInt]
    shape: tuple[PositiveInt, PositiveInt, PositiveInt]  # of one picture's latents
    # For how long it is tuned on the run's pictures, before the run's first step. One of the two.
    tuning_seconds: NonNegativeFloat = 0
    tuning_steps: NonNegativeInt = 0

    def on_grid(self, conditions: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Bring the conditions that are pictures or masks to the latents' height and width.

        Each square of pixels becomes the channels of one position, so no detail is lost. Other
        conditions are returned as they are.
        """
        return {name: self._on_grid(rows) for name, rows in conditions.items()}

    def _on_grid(self, rows: Tensor) -> Tensor:
        if rows.shape[1:] == self.picture_shape[1:]:
            rows = rows[:, None]
        if rows.ndim != 4:
            return rows
        _, height, width = self.shape
        factor = max(math.ceil(rows.shape[2] / height), math.ceil(rows.shape[3] / width))
        resized = interpolate(rows.float(), (factor * height, factor * width))
        return pixel_unshuffle(resized, factor).to(rows.dtype)


class LatentSpace(nn.Module):
    """A frozen autoencoder whose latents have zero mean and unit variance in every channel.

    A latent model has one, as `model.autoencoder`. Its `network` is a `ConvAutoencoder` or a
    diffusers `AutoencoderKL`.
    """

    def __init__(self, config: LatentConfig) -> None:
        super().__init__()
        self.config = config
        shape = config.channels, *config.picture_shape[1:]
        self.network: Any = build(config.network, shape, 0, {})
        self.mean = nn.Buffer(torch.zeros(config.shape[0], 1, 1))
        self.std = nn.Buffer(torch.ones(config.shape[0], 1, 1))
        self.eval().requires_grad_(False)

    def encode(self, pictures: Tensor) -> Tensor:
        """Return the latents of a batch of pictures, which are uint8, or floats in [-1, 1]."""
        return self.standardise(self.raw_latents(pictures))

    def decode(self, latents: Tensor) -> Tensor:
        """Return the pictures for a batch of latents, as floats in [-1, 1]."""
        raw = latents.to(self.mean) * self.std + self.mean
        outputs = [self.network.decode(part) for part in raw.split(self.batch_size)]
        pictures = torch.cat([getattr(output, "sample", output) for output in outputs])
        if self.config.picture_shape[0] != self.config.channels:  # The run's pictures are grey.
            pictures = pictures.mean(dim=1, keepdim=True)
        return pictures.clamp(-1, 1)

    def raw_latents(self, pictures: Tensor) -> Tensor:
        """The encoder's output before it is standardised. For a VAE, the mean of its posterior."""
        latents = []
        for part in pictures.split(self.batch_size):
            x = to_float(part).to(self.mean).expand(-1, self.config.channels, -1, -1)
            output = self.network.encode(x)
            latents.append(output if isinstance(output, Tensor) else output.latent_dist.mode())
        return torch.cat(latents).contiguous()

    def standardise(self, raw: Tensor) -> Tensor:
        """From `raw_latents` to what a diffusion model is trained on."""
        return (raw.to(self.mean) - self.mean) / self.std

    def calibrate(self, raw: Tensor) -> None:
        """Take the mean and the standard deviation of each channel from these `raw_latents`."""
        std, mean = torch.std_mean(raw, dim=(0, 2, 3), correction=0)
        self.mean.copy_(mean[:, None, None])
        self.std.copy_(std.clamp(min=SMALLEST_STD)[:, None, None])

    def fingerprint(self) -> str:
        """A hash of the autoencoder's weights, which decide what the `raw_latents` are."""
        digest = hashlib.sha256()
        for weight in self.network.state_dict().values():
            digest.update(weight.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    @property
    def batch_size(self) -> int:
        """How many pictures the autoencoder is given at a time."""
        return max(1, PIXELS_AT_ONCE // math.prod(self.config.picture_shape[1:]))
