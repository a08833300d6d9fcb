"""Interactive widgets for the notebooks.

They use only what ipywidgets 7, which Colab has, and ipywidgets 8 have in common.
"""

from gentools.viz.explorers.explorer import Explorer, flipbook
from gentools.viz.explorers.models import denoising_explorer, prompt_explorer
from gentools.viz.explorers.points import flow_explorer, particle_explorer, sampling_explorer
from gentools.viz.explorers.schedules import schedule_explorer
from gentools.viz.explorers.scores import score_explorer
from gentools.viz.explorers.training import batch_explorer, ema_explorer, rate_explorer
from gentools.viz.explorers.transforms import transform_explorer

__all__ = [
    "Explorer",
    "batch_explorer",
    "denoising_explorer",
    "ema_explorer",
    "flipbook",
    "flow_explorer",
    "particle_explorer",
    "prompt_explorer",
    "rate_explorer",
    "sampling_explorer",
    "schedule_explorer",
    "score_explorer",
    "transform_explorer",
]
