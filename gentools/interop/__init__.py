"""Both ways with diffusers, which is imported only when one of these is used."""

from gentools.interop.autoencoder import Autoencoder
from gentools.interop.schedulers import from_scheduler, scheduler_trajectory

__all__ = ["Autoencoder", "from_scheduler", "scheduler_trajectory"]
