"""The experiment of `10_memorization`, and the bundled results of running it at many sizes."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gentools._places import ASSETS
from gentools.data import load_data, subset
from gentools.evaluation.novelty import KINDS, Novelty, novelty
from gentools.training import Training

SWEEP = ASSETS / "memorization.npz"
NEAR = 22  # grey levels: half the usual distance from a real digit to its nearest neighbour


class Trial(NamedTuple):
    """How near one model's samples are to its training set, with some examples."""

    novelty: Novelty
    examples: dict[str, Tensor]  # up to 8 samples of each kind, with their neighbours


def trial(size: int, steps: int, n: int) -> Trial:
    """Train on `size` digits without labels, and measure the novelty of `n` samples."""
    digits = subset(load_data("mnist-5k"), size)  # each subset holds all the smaller ones
    training = Training(digits, model="unet-small", steps=steps, conditional=False)
    for _ in training:
        pass
    samples, _ = training.model.sample(n, sampler="ddim")
    found, neighbours = novelty(samples, digits)
    examples = {kind: neighbours[mask][:8] for kind, mask in found.kinds(NEAR).items()}
    return Trial(found, examples)


def bundled_sweep() -> dict[int, Trial]:
    """Return the stored trial for each size of training set.

    `data/sweep_memorization.py` makes them.
    """
    with np.load(SWEEP) as file:
        stored = {name: torch.from_numpy(file[name]) for name in file.files}
    trials = {}
    for size in stored["sizes"].tolist():
        examples = {kind: stored[f"{size} {kind}"] for kind in KINDS}
        trials[size] = Trial(Novelty(*stored[f"{size}"]), examples)
    return trials
