"""A profile scales budgets to the machine. It never changes which code runs."""

import os
from typing import TypeVar

import torch

from gentools._arguments import choose

T = TypeVar("T")


def by_profile(*, ci: T, laptop: T, gpu: T) -> T:
    """The value for `GENTOOLS_PROFILE`; if that is not set, `gpu` with CUDA and else `laptop`."""
    name = os.environ.get("GENTOOLS_PROFILE") or ("gpu" if torch.cuda.is_available() else "laptop")
    return choose("GENTOOLS_PROFILE", name, {"ci": ci, "laptop": laptop, "gpu": gpu})
