"""What is learned. Each objective is a short file, and the trainer knows none of them."""

from gentools.objectives.diffusion import Diffusion
from gentools.objectives.objective import Objective

__all__ = ["Diffusion", "Objective"]
