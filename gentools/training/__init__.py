"""Train a network on a data set, keep the run on disk, and sample from what it learned."""

from gentools.training.ema import EMA
from gentools.training.exporting import export
from gentools.training.freezing import freeze, unfreeze
from gentools.training.history import Step
from gentools.training.loading import load_model
from gentools.training.loop import Training
from gentools.training.model import Model
from gentools.training.weights import load_weights

__all__ = [
    "EMA",
    "Model",
    "Step",
    "Training",
    "export",
    "freeze",
    "load_model",
    "load_weights",
    "unfreeze",
]
