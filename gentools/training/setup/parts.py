"""Parts of the user's own: an objective, network, optimiser, schedule or target given as code.

A run uses such a part but never stores it. Its settings hold the name "own" in that place.
"""

import inspect
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from torch import nn
from torch.optim import Optimizer

from gentools._arguments import takes_any_keyword, wanted_by
from gentools._options import OWN, Declared, declared_by
from gentools.diffusion import DDPMSchedule, EDMSchedule, FlowSchedule, Schedule
from gentools.interop import from_scheduler
from gentools.objectives import Objective
from gentools.training.optimiser import scale_rates
from gentools.training.settings import all_settings

Parts = Mapping[str, Any]


def separate_parts(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings as a run can store them, and the objects that were among them."""
    chosen = dict(given)
    for name in "init", "autoencoder":
        if isinstance(chosen.get(name), PathLike):
            chosen[name] = str(chosen[name])
    if isinstance(chosen.get("freeze"), list | tuple):
        chosen["freeze"] = ",".join(chosen["freeze"])
    _simplify_schedule(chosen)

    parts = {}
    for name, declared in all_settings().items():
        value = chosen.get(name)
        is_code = callable(value) or isinstance(value, Schedule | Optimizer)
        if declared.option.may_be_code and is_code:
            parts[name] = value
            chosen[name] = OWN
    return chosen, parts


def _simplify_schedule(chosen: dict[str, Any]) -> None:
    """Replace a schedule object by a name where it has one, and add the settings that it fixes."""
    if hasattr(chosen.get("schedule"), "set_timesteps"):  # a diffusers scheduler
        chosen["schedule"], target = from_scheduler(chosen["schedule"])
        chosen.setdefault("target", target)

    schedule = chosen.get("schedule")
    if type(schedule) is EDMSchedule:
        chosen["schedule"] = "edm"
    elif type(schedule) is FlowSchedule:
        chosen["schedule"] = "flow"
    elif isinstance(schedule, DDPMSchedule):
        chosen.setdefault("timesteps", len(schedule.betas))


def betas_of(schedule: object) -> tuple[float, ...]:
    """The betas of a plain `DDPMSchedule`, from which a run can build it again. Otherwise none."""
    return tuple(schedule.betas.tolist()) if type(schedule) is DDPMSchedule else ()


def objective_class(objective: Any) -> type[Objective]:
    """The class of an objective that is given as a class, an instance or a `partial`.

    For any other function that makes one, this is the base class `Objective`.
    """
    if isinstance(objective, nn.Module):
        kind = type(objective)
    else:
        kind = getattr(objective, "func", objective)
    return kind if isinstance(kind, type) and issubclass(kind, Objective) else Objective


def options_of(objective: Any) -> dict[str, Declared]:
    """The settings that the trainer passes when it builds this objective.

    A subclass gets those settings of its parents that its `__init__` names, or all of them if it
    takes `**settings`. An instance is already built, and gets none.
    """
    if isinstance(objective, nn.Module):
        return {}
    declared: dict[str, Declared] = {}
    for parent in reversed(objective_class(objective).__mro__):
        if issubclass(parent, Objective):
            declared |= declared_by(parent)

    if takes_any_keyword(objective):
        accepted = declared.keys() - getattr(objective, "keywords", {}).keys()
    else:
        accepted = wanted_by(objective)
    return {name: each for name, each in declared.items() if name in accepted}


def takes_network(objective: Any) -> bool:
    """Whether the trainer builds the objective's network. If not, the objective brings its own."""
    if isinstance(objective, nn.Module) or "network" in getattr(objective, "keywords", {}):
        return False
    if "network" in wanted_by(objective):
        return True
    parents = objective_class(objective).__mro__
    return takes_any_keyword(objective) and any(
        "network" in wanted_by(parent) for parent in parents if issubclass(parent, Objective)
    )


def own_optimiser(
    given: Optimizer | Callable[..., Optimizer], network: nn.Module, lr: float, *, set_lr: bool
) -> Optimizer:
    """The user's optimiser, given as an object or as a function of the parameters.

    It keeps its own learning rates. With `set_lr`, they are scaled so that the first one is `lr`.
    """
    if not isinstance(given, Optimizer):
        lr_argument = inspect.signature(given).parameters.get("lr")
        if lr_argument and lr_argument.default is lr_argument.empty:
            given = given(network.parameters(), lr=lr)
        else:
            given = given(network.parameters())

    groups = getattr(given, "param_groups", [])
    its_weights = {weight for group in groups for weight in group["params"]}
    if its_weights.isdisjoint(network.parameters()):
        raise ValueError(
            "this optimiser holds none of the weights that are to be trained.\n"
            "Give it the network's, or pass its class or a function of the parameters."
        )

    scale_rates(given, 1)  # an earlier run may have left it at a decayed rate
    factor = lr / groups[0]["lr"] if set_lr else 1
    for group in groups:
        group["lr"] = group["initial_lr"] = factor * group["lr"]
    return given
