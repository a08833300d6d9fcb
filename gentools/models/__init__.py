"""Networks. Each diffusion network is called as `network(x, time, label, **conditions)`."""

from gentools.models.mlp import MLP
from gentools.models.presets import make_network
from gentools.models.unet import UNet

__all__ = ["MLP", "UNet", "make_network"]
