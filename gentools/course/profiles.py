"""Choose step and sample counts that suit the machine. The code that runs stays the same."""

import os
from typing import TypeVar

from gentools._arguments import choose
from gentools._devices import pick_device

T = TypeVar("T")


def by_profile(*, ci: T, laptop: T, gpu: T) -> T:
    """Return the argument that the environment variable `GENTOOLS_PROFILE` names.

    If it is not set, return `gpu` on a CUDA device, and `laptop` on any other.
    """
    name = os.environ.get("GENTOOLS_PROFILE")
    if not name:
        name = "gpu" if pick_device().type == "cuda" else "laptop"
    return choose("GENTOOLS_PROFILE", name, {"ci": ci, "laptop": laptop, "gpu": gpu})
