"""Settings that are objects and not names: a network or a schedule of the user's own."""

from os import PathLike
from typing import Any

from gentools.diffusion import DDPMSchedule, EDMSchedule, FlowSchedule, Schedule
from gentools.interop import from_scheduler
from gentools.training.networks import OWN, OwnNetwork


def own_parts(
    chosen: dict[str, Any],
) -> tuple[dict[str, Any], OwnNetwork | None, tuple[float, ...]]:
    """Settings that can be stored, then the network and the betas that were taken out of them."""
    chosen, network, betas = dict(chosen), None, ()
    if isinstance(chosen.get("init"), PathLike):
        chosen["init"] = str(chosen["init"])
    if isinstance(chosen.get("freeze"), list | tuple):
        chosen["freeze"] = ",".join(chosen["freeze"])
    if callable(chosen.get("model")):
        network, chosen["model"] = chosen["model"], OWN

    schedule = chosen.get("schedule")
    if hasattr(schedule, "set_timesteps"):  # a diffusers scheduler
        schedule, target = from_scheduler(schedule)
        chosen.setdefault("target", target)
    if type(schedule) is DDPMSchedule:
        betas = tuple(schedule.betas.tolist())
        chosen |= {"schedule": OWN, "timesteps": len(betas)}
    elif type(schedule) in (EDMSchedule, FlowSchedule):
        chosen["schedule"] = "edm" if isinstance(schedule, EDMSchedule) else "flow"
    elif isinstance(schedule, Schedule):
        raise ValueError(f"a run cannot store a {type(schedule).__name__}; use a DDPMSchedule")
    return chosen, network, betas
