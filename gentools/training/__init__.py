"""Train a network on a data set, keep the run on disk, and sample from what it learned."""

from gentools.training.ema import EMA
from gentools.training.loop import Step, Training
from gentools.training.model import Model
from gentools.training.run import load_model

__all__ = ["EMA", "Model", "Step", "Training", "load_model"]
