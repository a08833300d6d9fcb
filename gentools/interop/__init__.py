"""Use diffusers' schedulers, pipelines and autoencoders with gentools, and export to diffusers.

The diffusers library is imported only when it is needed.
"""

from gentools.interop.autoencoder import Autoencoder
from gentools.interop.schedulers import from_scheduler, scheduler_trajectory

__all__ = ["Autoencoder", "from_scheduler", "scheduler_trajectory"]
