"""Which network and which batch fit a GPU's memory and a budget."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import torch

from gentools.data import Dataset

MAX_DATA_BYTES = 2**30  # larger data sets stay on the CPU
T4_BYTES = 14.5 * 2**30
T4_FLOPS = 15e12  # per second; about a quarter of a T4's peak in fp16
ACTIVATION_SHARE = 0.6  # of the memory; the rest is for weights, data and workspace


class Cost(NamedTuple):
    """What it costs to train a network on one pixel."""

    flops: float
    activation_bytes: float  # what the backward pass needs, in fp32


COSTS = {
    "quick-small": Cost(26e3, 215),
    "unet-small": Cost(62e3, 470),
    "unet-medium": Cost(320e3, 1180),
    "unet-large": Cost(27.5e6, 47_600),
}

# Colour pictures get the first of these networks for which the budget allows so many steps, and
# whose batch fits in at most `MAX_PASSES` accumulation passes.
MIN_STEPS = {"unet-large": 10_000, "unet-medium": 1000}
MAX_PASSES = 4


class GPU(NamedTuple):
    """A CUDA device at one precision. Its speed is estimated, so that choices are repeatable."""

    activation_bytes: float  # how many bytes of fp32 activations fit
    flops: float  # per second

    @classmethod
    def of(cls, device: torch.device, precision: torch.dtype) -> Self:
        """Describe a device, assuming that speed grows in proportion to memory, from a T4's."""
        try:
            memory = float(torch.cuda.get_device_properties(device).total_memory)
        except RuntimeError:  # this is only an estimate, so it is no reason to stop
            memory = T4_BYTES
        flops = T4_FLOPS * memory / T4_BYTES
        if precision == torch.float32:
            return cls(ACTIVATION_SHARE * memory, flops / 4)
        # Mixed precision leaves normalisation layers in fp32, so it saves only a third.
        return cls(ACTIVATION_SHARE * memory / (2 / 3), flops)

    def passes(self, model: str, batch_size: int, shape: Sequence[int]) -> int:
        """The smallest number of parts into which a batch must be split to fit."""
        bytes_per_item = COSTS[model].activation_bytes * math.prod(shape[1:])
        items_at_once = max(self.activation_bytes // bytes_per_item, 1)
        return math.ceil(batch_size / items_at_once)

    def steps(self, model: str, batch_size: int, shape: Sequence[int], seconds: float) -> float:
        """The estimated number of training steps in so many seconds."""
        flops_per_step = COSTS[model].flops * batch_size * math.prod(shape[1:])
        return seconds * self.flops / flops_per_step


def on_gpu_if_small(data: Dataset, device: torch.device) -> Dataset:
    """The same data, with its pictures already on the GPU if there are few enough."""
    if device.type == "cuda" and data.kind == "pictures" and data.items.nbytes <= MAX_DATA_BYTES:
        return replace(data, items=data.items.to(device))
    return data
