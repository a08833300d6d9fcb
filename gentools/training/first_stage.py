"""What a run on latents does before its first step: tune the autoencoder, and encode the data."""

from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from gentools.data import Dataset
from gentools.parallel import Team
from gentools.training.latents import LatentSpace
from gentools.training.loader import LatentLoader, Loader
from gentools.training.settings import RECIPES
from gentools.training.setup.config import RunConfig

CALIBRATION_PICTURES = 2000  # A mean and a standard deviation need no more.


@dataclass
class FirstStage:
    """The progress of that work. A run that resumes repeats only what it had not finished."""

    config: RunConfig
    space: LatentSpace
    loader: Loader
    validation_loader: Loader | None
    is_final: bool  # whether the space is tuned and calibrated, and so will never change again
    is_ready: bool = False  # whether the loaders have their latents too

    @property
    def pictures(self) -> Dataset:
        """The run's pictures, without labels or conditions."""
        return replace(self.loader.data, labels=None, class_names=(), conditions={})

    @property
    def seconds_used(self) -> float:
        """The time for tuning, once that is done. The run's own clock starts from there."""
        return self.space.config.tuning_seconds if self.is_final else 0.0

    def tuning_settings(self, team: Team) -> dict[str, Any] | None:
        """The settings of the run that tunes the autoencoder, or None if none is needed."""
        latents, settings = self.space.config, self.config.settings
        if self.is_final or not (latents.tuning_seconds or latents.tuning_steps):
            return None
        budget: dict[str, float] = {"steps": latents.tuning_steps}
        if latents.tuning_seconds:
            budget = {"seconds": latents.tuning_seconds}
        return budget | {
            "init": settings.autoencoder,
            "batch_size": max(RECIPES["autoencoder-small"]["batch_size"], team.world_size),
            "flip": settings.flip,
            "validation": settings.validation,  # The same pictures are held out.
            "seed": settings.seed,
        }

    def adopt(self, tuned: nn.Module) -> None:
        """Take over the weights of the tuned autoencoder."""
        self.space.network.load_state_dict(tuned.state_dict())

    def encode(self) -> None:
        """Give the loaders their latents, and standardise the space by those of training."""
        loader, validation, config = self.loader, self.validation_loader, self.config
        assert isinstance(loader, LatentLoader)
        name = config.data, config.settings.autoencoder
        raw = loader.encode_all(name, config.fingerprint, flip=config.settings.flip)
        if not self.is_final:
            stride = max(1, len(loader.rows) // CALIBRATION_PICTURES)
            self.space.calibrate(raw[loader.rows[::stride], 0])
            self.is_final = True

        if not isinstance(validation, LatentLoader):
            return
        if validation.data is loader.data:
            validation.raw_latents = raw
        else:
            validation.encode_all((name, "validation"), validation.data.fingerprint(), flip=False)
