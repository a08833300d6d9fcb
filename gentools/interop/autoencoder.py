"""Encode images as latents, and decode them again, with any diffusers `AutoencoderKL`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gentools.data import Batches, Dataset, load_data, to_float
from gentools.data.npy import write_npy

VAE_FILES = ("config.json", "diffusion_pytorch_model.safetensors")


def find_vae(folder: Path) -> Path | None:
    """The folder of a diffusers model: `folder` itself, or a pipeline's `vae`. Otherwise None."""
    for candidate in folder, folder / "vae":
        if any(candidate.glob("diffusion_pytorch_model*")):
            return candidate
    return None


def read_vae(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the arguments that build the `AutoencoderKL` in a folder, and its weights."""
    from diffusers import AutoencoderKL

    for name in VAE_FILES:
        if not (folder / name).is_file():
            raise ValueError(f"{folder} has no {name}; write it again with save_pretrained")
    class_name = json.loads((folder / "config.json").read_bytes()).get("_class_name")
    if class_name != "AutoencoderKL":
        raise ValueError(f"{folder} holds a {class_name}, and an AutoencoderKL is needed")
    with torch.random.fork_rng(devices=[]):  # Building the network uses random numbers.
        vae, report = AutoencoderKL.from_pretrained(
            folder, low_cpu_mem_usage=False, output_loading_info=True
        )
    if report["missing_keys"]:
        raise ValueError(f"{folder} lacks weights, such as {report['missing_keys'][0]}")
    sizes = {name: value for name, value in vae.config.items() if not name.startswith("_")}
    return sizes, vae.float().state_dict()


class Autoencoder:
    """Wraps a diffusers `AutoencoderKL`, and normalises its latents as its config says.

    A well-chosen `scaling_factor` gives the latents a standard deviation of about 1, which is what
    a noise schedule expects.
    """

    def __init__(self, vae: Any) -> None:
        self.vae = vae
        config = vae.config
        mean = config.get("latents_mean") or config.get("shift_factor") or 0.0
        std = config.get("latents_std") or 1.0
        # Each is one number, or one number for each channel: (channels, 1, 1).
        self._mean = torch.tensor(mean).view(-1, 1, 1)
        self._scale: Tensor = config.scaling_factor / torch.tensor(std).view(-1, 1, 1)
        self._downsampling = 2 ** (len(config.block_out_channels) - 1)

    @torch.no_grad()
    def encode(self, images: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Return the latents of a batch of images, on the CPU.

        They are the mean of the encoder's posterior, or a sample from it if there is a `generator`.
        """
        channels = self.vae.config.in_channels
        if images.ndim != 4 or images.shape[1] not in (1, channels):
            raise ValueError(f"expected (n, {channels}, height, width), not {tuple(images.shape)}")
        factor = self._downsampling
        if images.shape[2] % factor or images.shape[3] % factor:
            raise ValueError(f"this autoencoder needs sides that are multiples of {factor}")
        x = to_float(images).expand(-1, channels, -1, -1).to(self.vae.device, self.vae.dtype)
        posterior = self.vae.encode(x).latent_dist
        z: Tensor = posterior.mode() if generator is None else posterior.sample(generator)
        return (z.float().cpu() - self._mean) * self._scale

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        """Return the images for a batch of latents, as floats in [-1, 1] on the CPU."""
        z = latents.float().cpu() / self._scale + self._mean
        images: Tensor = self.vae.decode(z.to(self.vae.device, self.vae.dtype)).sample
        return images.float().cpu().clamp(-1, 1)

    def save_latents(
        self, path: str | Path, data: Dataset, *, flip: bool = False, batch_size: int = 64
    ) -> Dataset:
        """Encode all of `data` into an `.npy` file, and return that file as a data set.

        With `flip`, the file also holds the latents of each image's mirror image.
        """
        if data.kind != "pictures" or Path(path).suffix != ".npy":
            raise ValueError("save_latents takes a path that ends in .npy, and a set of pictures")
        if flip and data.conditions:
            raise ValueError("the conditions of a set cannot follow its latents through a flip")

        def encode_versions(x: Tensor) -> Tensor:
            """Return latents with the shape (batch, versions, channels, height, width)."""
            versions = [self.encode(x)]
            if flip:
                versions.append(self.encode(x.flip(3)))
            return torch.stack(versions, dim=1)

        first_image, _ = data[:1]
        shape = len(data), *encode_versions(first_image).shape[1:]
        parts = (encode_versions(x) for x, _ in Batches(data, batch_size, shuffle=False))
        write_npy(Path(path), shape, parts, data.labels)
        return replace(load_data(path), conditions=data.conditions)
