"""A variational autoencoder (Kingma and Welling 2014), over diffusers' `AutoencoderKL`."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gentools.objectives.objective import Batch, Objective


class Autoencoding(Objective):
    """At a `kl_weight` of 1 the loss is the negative ELBO, for pixels with a variance of 1/2.

    A smaller weight rebuilds pictures more sharply, but lets the latents stray from the standard
    normal that `sample` decodes.
    """

    default_model = "diffusers-vae"
    advice = "An autoencoder needs a network like diffusers' AutoencoderKL."

    def __init__(self, network: Any, *, kl_weight: float = 1.0) -> None:
        super().__init__()
        self.network, self.kl_weight = network, kl_weight

    def draw(self, batch: Batch) -> Batch:
        n, *shape = batch["x"].shape
        return batch | {"eps": torch.randn(n, *self._latent_shape(shape))}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        gaussian = self.network.encode(batch["x"]).latent_dist
        rebuilt = self.network.decode(gaussian.mean + gaussian.std * batch["eps"]).sample
        error = (rebuilt - batch["x"]).square().sum(dim=(1, 2, 3))
        return {"reconstruction": error, "kl": self.kl_weight * gaussian.kl()}

    def sample(self, n: int, shape: Sequence[int], noise: Callable[[Tensor], Tensor]) -> Tensor:
        items: Tensor = self.network.decode(noise(torch.empty(n, *self._latent_shape(shape))))[0]
        return items

    def _latent_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        config = self.network.config
        shrink = 2 ** (len(config.block_out_channels) - 1)
        return config.latent_channels, shape[1] // shrink, shape[2] // shrink
