"""A run's `config.json`: all that is needed, beside the weights, to resume it or sample from it."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import torch
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError
from torch import Tensor, nn

from gentools._arguments import wanted_by
from gentools.data.dataset import Dataset, Kind, as_condition
from gentools.diffusion import DDPMSchedule, NetworkDenoiser
from gentools.models.adapters import Controlled
from gentools.models.lora import add_lora
from gentools.models.presets import build
from gentools.objectives import Objective
from gentools.objectives.table import OBJECTIVES, arguments_for
from gentools.runs.folder import FORMAT, Run
from gentools.training.model import Model
from gentools.training.sampling import PLAIN, TUNED, Sampling
from gentools.training.settings import OWN, Settings, first_problem
from gentools.training.text import Tokeniser

Shape = tuple[PositiveInt, ...]


class RunConfig(BaseModel, frozen=True):
    """The network is described in full, so a run outlives any change to the presets."""

    format: int
    data: str
    fingerprint: str
    crop: str = "centre"
    kind: Kind
    shape: Shape
    classes: tuple[NonNegativeInt, ...]  # empty for an unconditional model
    class_names: tuple[str, ...]
    alphabet: str = ""  # of sequences
    conditions: dict[str, tuple[Literal["float32", "int64", "bool"], Shape]] = {}
    tokeniser: Tokeniser | None = None  # if the network reads the condition "text"
    network: dict[str, Any]
    channels_last: bool = True
    settings: Settings
    sampling: Sampling = PLAIN
    betas: tuple[float, ...]  # empty unless the schedule is a `DDPMSchedule` with no name

    @classmethod
    def describe(
        cls,
        data: Dataset,
        settings: Settings,
        network: dict[str, Any],
        betas: tuple[float, ...],
        tokeniser: Tokeniser | None = None,
    ) -> Self:
        """The config of a new run."""
        shown = dict(data.conditions) if settings.conditional or settings.control else {}
        if data.captions and settings.model != OWN:
            shown.pop("text", None)
        shown |= {"text": tokeniser.blank} if tokeniser else {}
        conditions: dict[str, Any] = {
            name: (str(as_condition(rows[:1]).dtype).removeprefix("torch."), rows.shape[1:])
            for name, rows in shown.items()
        }
        return cls(
            format=FORMAT,
            data=data.name,
            fingerprint=data.fingerprint(),
            crop=data.crop,
            kind=data.kind,
            shape=data.shape,
            classes=data.classes if settings.conditional else (),
            class_names=data.class_names if settings.conditional else (),
            alphabet=data.alphabet,
            conditions=conditions,
            tokeniser=tokeniser,
            network=network,
            settings=settings,
            sampling=TUNED.get(settings.objective) or TUNED.get(settings.model, PLAIN),
            betas=betas,
        )

    @classmethod
    def read(cls, run: Run) -> Self:
        try:
            return cls.model_validate(run.read_config())
        except ValidationError as error:
            raise ValueError(f"{run.config} is damaged: {first_problem(error)}") from None

    def make_objective(self, own: Mapping[str, Any]) -> tuple[Objective, nn.Module]:
        """The run's objective, and the module that holds all of its weights."""
        make = self.part("objective", own)
        make = OBJECTIVES[make] if isinstance(make, str) else make
        names = arguments_for(make)
        given = {name: self.part(name, own) for name in names - {"network"}}
        if "network" in names:
            given["network"] = self._make_network(own)
        objective = make if isinstance(make, nn.Module) else make(**given)
        if not isinstance(objective, Objective):
            raise ValueError(f"{type(objective).__name__} must be a subclass of Objective")

        network = given.get("network", objective)
        if len(network.state_dict()) != len(objective.state_dict()):  # it has more than that
            network = objective
        if next(network.parameters(), None) is None:
            raise ValueError(f"{type(network).__name__} has no parameters to train")
        return objective, network

    def make_model(self, objective: Objective) -> Model:
        """It takes only those classes and conditions that the objective can sample with."""
        denoiser, sample = getattr(objective, "denoiser", None), getattr(objective, "sample", None)
        taken = wanted_by(sample) if callable(sample) else {"label", *self.conditions}
        classes = self.classes if "label" in taken else ()
        conditions = {name: rows for name, rows in self._blanks().items() if name in taken}
        return Model(
            denoiser=denoiser if isinstance(denoiser, NetworkDenoiser) else None,
            kind=self.kind,
            shape=self.shape,
            classes=classes,
            class_names=self.class_names if classes else (),
            guidable=bool(classes or conditions) and getattr(objective, "label_dropout", 0) > 0,
            conditions=conditions,
            tokeniser=self.tokeniser,
            objective=objective,
            sampling=self.sampling,
            alphabet=self.alphabet,
        )

    def part(self, name: str, own: Mapping[str, Any]) -> Any:
        """A setting's value. A config never names code, so the user's must be handed over."""
        value, word = getattr(self.settings, name), "network" if name == "model" else name
        if value != OWN and name in own:
            raise ValueError(f"this run has one of gentools' {word}s, and cannot take another")
        if value != OWN or name in own:
            return own.get(name, value)
        if name == "schedule" and self.betas:
            return DDPMSchedule(torch.tensor(self.betas, dtype=torch.float64))
        raise ValueError(
            f"this run needs {'an' if word[0] == 'o' else 'a'} {word} of your own. "
            "Pass it in, or name it in a --config file."
        )

    def _make_network(self, own: Mapping[str, Any]) -> nn.Module:
        s, network, maps = self.settings, self.part("model", own), self._blanks()
        description = self.network | ({"text": self.tokeniser.sizes} if self.tokeniser else {})
        if self.tokeniser:
            del maps["text"]
        if isinstance(network, str):
            classes = max(self.classes, default=-1) + 1
            network = build(description, self.shape, classes, {} if s.control else maps)
        network = network if isinstance(network, nn.Module) else network()
        if not isinstance(network, nn.Module):
            raise ValueError(f"a model must be a torch.nn.Module, not a {type(network).__name__}")
        if s.control:
            return Controlled(network, self.shape, maps)
        return add_lora(network, s.lora) if s.lora else network

    def _blanks(self) -> dict[str, Tensor]:
        """One dropped row of each condition."""
        return {
            name: torch.zeros(1, *shape, dtype=getattr(torch, dtype))
            for name, (dtype, shape) in self.conditions.items()
        }
