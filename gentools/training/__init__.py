"""Train a network on a data set, keep the run on disk, and sample from what it learned."""

from gentools.training.ema import EMA
from gentools.training.exporting import export
from gentools.training.loading import load_model
from gentools.training.loop import Step, Training
from gentools.training.model import Model

__all__ = ["EMA", "Model", "Step", "Training", "export", "load_model"]
