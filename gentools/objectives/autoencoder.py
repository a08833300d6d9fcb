"""A variational autoencoder (Kingma and Welling 2014), built on diffusers' `AutoencoderKL`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from gentools._options import Option
from gentools.data.dataset import Kind
from gentools.objectives.objective import Batch, Noise, Objective, Recipe, Request

KLWeight = Annotated[float, Field(ge=0), Option("the weight of the KL term in the loss")]


class Autoencoding(Objective):
    """Encodes an item as a Gaussian over latents, and reconstructs it from a sample of that.

    With a `kl_weight` of 1, the loss is the negative evidence lower bound (ELBO) for pixels with
    a variance of 1/2. A smaller weight gives sharper reconstructions. But the latents then move
    away from the standard normal distribution, which is what `sample` decodes.
    """

    def __init__(self, network: Any, *, kl_weight: KLWeight = 1.0) -> None:
        super().__init__()
        self.network = network
        self.kl_weight = kl_weight

    def draw(self, batch: Batch) -> Batch:
        """Add the noise `eps` with which each item's latent is sampled."""
        n, *shape = batch["x"].shape
        return batch | {"eps": torch.randn(n, *self._latent_shape(shape))}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The two terms of the loss, for each item."""
        posterior = self.network.encode(batch["x"]).latent_dist
        z = posterior.mean + posterior.std * batch["eps"]  # the reparameterisation trick
        reconstruction = self.network.decode(z).sample
        error = (reconstruction - batch["x"]).square().sum(dim=(1, 2, 3))
        return {"reconstruction": error, "kl": self.kl_weight * posterior.kl()}

    def sample(self, n: int, shape: Sequence[int], noise: Noise) -> Tensor:
        """Decode `n` latents from the standard normal distribution."""
        z = noise(torch.empty(n, *self._latent_shape(shape)))
        items: Tensor = self.network.decode(z).sample
        return items

    def _latent_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Each level of the encoder after the first halves the height and the width."""
        config = self.network.config
        factor = 2 ** (len(config.block_out_channels) - 1)
        return config.latent_channels, shape[1] // factor, shape[2] // factor

    default_models: ClassVar[Mapping[Kind, str]] = {
        "pictures": "diffusers-vae",
        "latents": "diffusers-vae",
    }
    caption_model = None
    recipes: ClassVar[Mapping[str, Recipe]] = {"diffusers-vae": {"lr": 2e-3, "conditional": False}}
    standardises = True
    advice = "An autoencoder needs a network like diffusers' AutoencoderKL."

    @classmethod
    def check(cls, settings: Mapping[str, Any], request: Request) -> None:
        """Refuse labels that were asked for, since they would not be used."""
        if request.chosen.get("conditional"):
            raise ValueError("an autoencoder uses no labels, so it cannot be conditional")
