"""A profile scales budgets to the machine. It never changes which code runs."""

import os
from typing import TypeVar

from gentools._arguments import choose
from gentools._devices import pick_device

T = TypeVar("T")


def by_profile(*, ci: T, laptop: T, gpu: T) -> T:
    """The value for `GENTOOLS_PROFILE`; if that is not set, `gpu` on CUDA and else `laptop`."""
    name = os.environ.get("GENTOOLS_PROFILE") or ("gpu" if _on_cuda() else "laptop")
    return choose("GENTOOLS_PROFILE", name, {"ci": ci, "laptop": laptop, "gpu": gpu})


def _on_cuda() -> bool:
    return pick_device().type == "cuda"
