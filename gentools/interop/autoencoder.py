"""Pictures to latents and back, through any diffusers `AutoencoderKL`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gentools.data import Batches, Dataset, load_data, to_float
from gentools.data.npy import write_npy


class Autoencoder:
    """Shifts and scales the latents as the config of `vae` says, so their spread is about 1."""

    def __init__(self, vae: Any) -> None:
        self.vae = vae
        config = vae.config
        mean = config.get("latents_mean") or config.get("shift_factor") or 0.0
        self._mean = torch.tensor(mean).view(-1, 1, 1)
        std = torch.tensor(config.get("latents_std") or 1.0).view(-1, 1, 1)
        self._scale: Tensor = config.scaling_factor / std
        self._shrink = 2 ** (len(config.block_out_channels) - 1)

    @torch.no_grad()
    def encode(self, images: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """The most likely latents, or with a `generator`, a random draw of them."""
        channels = self.vae.config.in_channels
        if images.ndim != 4 or images.shape[1] not in (1, channels):
            raise ValueError(f"expected (n, {channels}, height, width), not {tuple(images.shape)}")
        if images.shape[2] % self._shrink or images.shape[3] % self._shrink:
            raise ValueError(f"this autoencoder needs sides that are multiples of {self._shrink}")
        x = to_float(images).expand(-1, channels, -1, -1).to(self.vae.device, self.vae.dtype)
        spread = self.vae.encode(x).latent_dist
        z: Tensor = spread.mode() if generator is None else spread.sample(generator)
        return (z.float().cpu() - self._mean) * self._scale

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        """Pictures in [-1, 1]."""
        z = latents.float().cpu() / self._scale + self._mean
        images: Tensor = self.vae.decode(z.to(self.vae.device, self.vae.dtype)).sample
        return images.float().cpu().clamp(-1, 1)

    def save_latents(
        self, path: str | Path, data: Dataset, *, flip: bool = False, batch_size: int = 64
    ) -> Dataset:
        """Encode all of `data` into an `.npy` file, and load that. `flip` adds mirror images."""
        if data.kind != "pictures" or Path(path).suffix != ".npy":
            raise ValueError("save_latents takes a path that ends in .npy, and a set of pictures")
        if flip and data.conditions:
            raise ValueError("the conditions of a set cannot follow its latents through a flip")

        def versions(x: Tensor) -> Tensor:
            return torch.stack([self.encode(v) for v in ([x, x.flip(3)] if flip else [x])], dim=1)

        shape = len(data), *versions(data[:1][0]).shape[1:]
        parts = (versions(x) for x, _ in Batches(data, batch_size, shuffle=False))
        write_npy(Path(path), shape, parts, data.labels)
        return replace(load_data(path), conditions=data.conditions)
