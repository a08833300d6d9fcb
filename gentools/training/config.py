"""A run's `config.json`: all that is needed, beside the weights, to resume it or sample from it."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError
from torch import nn

from gentools.data import Dataset
from gentools.diffusion import NetworkDenoiser, make_schedule
from gentools.models.presets import PRESETS, build
from gentools.training.settings import Settings, first_problem

FORMAT = 1


class RunConfig(BaseModel, frozen=True):
    """The network is described in full, so a run outlives any change to the presets."""

    format: int
    data: str
    fingerprint: str
    shape: tuple[PositiveInt, ...]
    classes: tuple[NonNegativeInt, ...]  # empty for an unconditional model
    network: dict[str, Any]
    settings: Settings

    @classmethod
    def describe(cls, data: Dataset, settings: Settings) -> Self:
        """The config of a new run."""
        return cls(
            format=FORMAT,
            data=data.name,
            fingerprint=data.fingerprint(),
            shape=data.shape,
            classes=data.classes if settings.conditional else (),
            network=PRESETS[settings.model],
            settings=settings,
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

    def make_network(self) -> nn.Module:
        """The run's network, with random weights."""
        try:
            return build(self.network, self.shape, max(self.classes, default=-1) + 1)
        except TypeError as error:
            raise ValueError(f"config.json describes no known network: {error}") from error

    def make_denoiser(self, network: nn.Module) -> NetworkDenoiser:
        """`network` with the run's schedule and target."""
        schedule = make_schedule(self.settings.schedule, self.settings.timesteps)
        return NetworkDenoiser(network, schedule, self.settings.target)
