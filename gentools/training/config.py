"""A run's `config.json`: all that is needed, beside the weights, to resume it or sample from it."""

import json
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError
from torch import nn

from gentools.data import Dataset
from gentools.data.dataset import Kind
from gentools.diffusion import DDPMSchedule, NetworkDenoiser, make_schedule
from gentools.training.model import Model
from gentools.training.networks import MODELS, OWN, OwnNetwork, described_network
from gentools.training.settings import Settings, first_problem

FORMAT = 2  # format 1 has fewer settings, and their defaults are what it did


class RunConfig(BaseModel, frozen=True):
    """The network is described in full, so a run outlives any change to the presets."""

    format: int
    data: str
    fingerprint: str
    kind: Kind
    shape: tuple[PositiveInt, ...]
    classes: tuple[NonNegativeInt, ...]  # empty for an unconditional model
    class_names: tuple[str, ...]
    network: dict[str, Any]
    settings: Settings
    betas: tuple[float, ...]  # empty unless the schedule is the user's own

    @classmethod
    def describe(cls, data: Dataset, settings: Settings, betas: tuple[float, ...]) -> Self:
        """The config of a new run."""
        return cls(
            format=FORMAT,
            data=data.name,
            fingerprint=data.fingerprint(),
            kind=data.kind,
            shape=data.shape,
            classes=data.classes if settings.conditional else (),
            class_names=data.class_names if settings.conditional else (),
            network=MODELS[settings.model],
            settings=settings,
            betas=betas,
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        """The config of an existing run."""
        try:
            stored = json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        version = stored.get("format") if isinstance(stored, dict) else None
        if not isinstance(version, int):
            raise ValueError(f"{path.parent} is not a gentools run: its {path.name} has no format")
        if version > FORMAT:
            raise ValueError(f"{path.parent} is a run of format {version}; upgrade gentools")
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            raise ValueError(f"{path} is damaged: {first_problem(error)}") from None

    def make_network(self, own: OwnNetwork | None) -> nn.Module:
        """The run's network, with random weights."""
        return described_network(self.network, self.shape, max(self.classes, default=-1) + 1, own)

    def make_model(self, network: nn.Module) -> Model:
        """`network` with the run's schedule, target and classes."""
        s = self.settings
        if s.schedule != OWN:
            schedule = make_schedule(s.schedule, s.timesteps)
        elif self.betas:
            schedule = DDPMSchedule(torch.tensor(self.betas, dtype=torch.float64))
        else:
            raise ValueError("for a schedule of your own, pass the schedule itself")
        return Model(
            denoiser=NetworkDenoiser(network, schedule, s.target),
            kind=self.kind,
            shape=self.shape,
            classes=self.classes,
            class_names=self.class_names,
            guidable=bool(self.classes) and s.label_dropout > 0,
        )
