"""Everything that can be chosen about a run, and what is chosen when nobody says."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

import torch
from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from gentools._arguments import choose
from gentools.data import Dataset
from gentools.diffusion.schedules import SCHEDULES, TIMES
from gentools.diffusion.targets import TARGETS
from gentools.training import ema as averages
from gentools.training.networks import MODELS, OWN
from gentools.training.optimiser import DECAYS, OPTIMISERS


def _one_of(what: str, options: Iterable[str]) -> AfterValidator:
    names = {name: name for name in options}
    return AfterValidator(lambda name: choose(what, name, names))


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A new run lays its model's entry in `RECIPES` over these defaults.

    A stored run that predates a setting gets the default here, so these never change.
    """

    # The budget: one or the other.
    steps: int | None = Field(default=None, gt=0)
    seconds: float | None = Field(default=None, gt=0)

    # What is learned.
    model: Annotated[str, _one_of("model", MODELS)] = "unet-small"
    schedule: Annotated[str, _one_of("schedule", [*SCHEDULES, OWN])] = "cosine"
    timesteps: int = Field(default=1000, ge=2, le=10_000)
    target: Annotated[str, _one_of("target", TARGETS)] = "v"
    times: Annotated[str, _one_of("time distribution", TIMES)] = "logit-normal"
    time_shift: float = Field(default=0.0, ge=-5, le=5)
    min_snr: float | None = Field(default=None, gt=0)
    v_cap: float | None = Field(default=None, ge=1)
    conditional: bool = True
    label_dropout: float = Field(default=0.1, ge=0, lt=1)
    flip: bool = False

    # What it starts from.
    init: str | None = Field(default=None, min_length=1)
    strict: bool = True
    freeze: str | None = None

    # How it is learned.
    optimiser: Annotated[str, _one_of("optimiser", OPTIMISERS)] = "adamw"
    batch_size: int = Field(default=64, gt=0, le=65_536)
    accumulate: int = Field(default=1, gt=0)
    lr: float = Field(default=8e-3, gt=0)
    warmup: float = Field(default=0.05, ge=0, le=1)
    lr_decay: Annotated[str, _one_of("decay", DECAYS)] = "linear"
    lr_floor: float = Field(default=0.01, gt=0, le=1)
    weight_decay: float = Field(default=0.01, ge=0)
    clip: float = Field(default=1.0, ge=0)
    ema: Annotated[str, _one_of("EMA", averages.KINDS)] = "power"
    ema_decay: float = Field(default=0.999, ge=0, lt=1)
    ema_gamma: float = Field(default=16.97, ge=0)
    seed: int = Field(default=0, ge=0)
    checkpoint_every: int = Field(default=500, gt=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.steps is None) == (self.seconds is None):
            raise ValueError("give a budget in steps or in seconds, not both")
        if self.min_snr is not None and self.v_cap is not None:
            raise ValueError("min_snr and v_cap are two ways to weight the loss; choose one")
        if self.accumulate > self.batch_size:
            raise ValueError(f"a batch of {self.batch_size} has no {self.accumulate} parts")
        return self


_QUICK = {"target": "x0", "v_cap": 50, "time_shift": 0.4, "optimiser": "muon"}
RECIPES: dict[str, dict[str, Any]] = {
    "unet-small": _QUICK,
    "unet-medium": _QUICK | {"time_shift": 0.0, "lr": 4e-3},
    "unet-large": {"batch_size": 128, "lr": 3e-4},
    "mlp": {"batch_size": 512, "lr": 4e-3, "times": "uniform"},
    "diffusers-unet": {"lr": 2e-3},
    OWN: {"lr": 1e-3},
}

# A resumed run may change these, because they do not change what it learns.
FREE_TO_CHANGE = {"accumulate", "checkpoint_every"}
BUDGETS = {"steps", "seconds"}


def for_new_run(chosen: Mapping[str, Any], data: Dataset, device: torch.device) -> Settings:
    """Fill in what was not `chosen`, going by the shape of the data."""
    colour_on_gpu = data.kind == "pictures" and data.shape[0] == 3 and device.type == "cuda"
    model = "mlp" if data.kind == "points" else "unet-large" if colour_on_gpu else "unet-small"
    model = str(chosen.get("model", model))
    defaults = {"model": model, "conditional": bool(data.classes), **RECIPES.get(model, {})}
    if chosen.get("schedule") in ("edm", "flow"):
        defaults["target"] = chosen["schedule"]
    if chosen.get("target", defaults.get("target")) != "x0" or chosen.get("min_snr") is not None:
        defaults["v_cap"] = None  # the recipe's weighting goes with the recipe's target
    if chosen.get("steps") is None and chosen.get("seconds") is None:
        chosen = {**chosen, "seconds": 60}

    settings = _validated({**defaults, **chosen})
    if settings.conditional and not data.classes:
        raise ValueError(f"conditional training needs labels, and {data.name} has none")
    if settings.flip and data.kind != "pictures":
        raise ValueError(f"flip is for pictures, and {data.name} holds {data.kind}")
    return settings


def for_resumed_run(chosen: Mapping[str, Any], stored: Settings) -> Settings:
    """Fill in what was not `chosen` from the run itself, and refuse what contradicts it."""
    before = stored.model_dump()
    new_budget = any(chosen.get(name) is not None for name in BUDGETS)
    budget = {name: chosen.get(name) if new_budget else before[name] for name in BUDGETS}
    settings = _validated({**before, **chosen, **budget})

    def allowed(name: str, old: Any, new: Any) -> bool:
        larger_budget = name in BUDGETS and None not in (old, new) and new > old
        return old == new or larger_budget or name in FREE_TO_CHANGE

    changes = [
        f"{name} was {before[name]} and is now {new}"
        for name, new in settings.model_dump().items()
        if not allowed(name, before[name], new)
    ]
    if changes:
        raise ValueError(
            f"this run was started with other settings: {'; '.join(changes)}.\n"
            "Keep its settings (the budget may grow), or train into a new folder."
        )
    return settings


def require_setting(name: str, others: Iterable[str] = ()) -> None:
    """Refuse a name that is no setting, suggesting the one that was probably meant."""
    names = [*Settings.model_fields, *others]
    if name not in names:
        close = get_close_matches(name, names, n=1)
        advice = f"did you mean {close[0]!r}?" if close else "docs/training.md lists them"
        raise ValueError(f"unknown setting {name!r}; {advice}")


def _validated(values: Mapping[str, Any]) -> Settings:
    for name in values:
        require_setting(name)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise ValueError(first_problem(error)) from None


def first_problem(error: ValidationError) -> str:
    """One line in place of pydantic's report."""
    problem = error.errors()[0]
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{name} is missing"
    return f"{name} = {problem['input']!r}: {problem['msg']}" if name else problem["msg"]
