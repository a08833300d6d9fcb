"""What is learned. Each objective is one file, and the trainer knows none of them by name.

Read `objective.py` first, which says what an objective is, and then `diffusion.py`.
"""

from gentools._options import Option
from gentools.objectives.diffusion import Diffusion
from gentools.objectives.objective import Objective

__all__ = ["Diffusion", "Objective", "Option"]
