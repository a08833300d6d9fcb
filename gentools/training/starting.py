"""What a run starts from: its own stored config, another run's weights, or nothing."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from gentools.data import Dataset
from gentools.training.config import FORMAT, RunConfig
from gentools.training.freezing import freeze, frozen_names
from gentools.training.loading import locate
from gentools.training.run import Run
from gentools.training.settings import Settings, for_new_run, for_resumed_run
from gentools.training.weights import load_weights

# Weights mean nothing apart from these, so a run that starts from another's takes them too.
INHERITED = {"model", "schedule", "timesteps", "target"}


def new_config(
    data: Dataset, chosen: dict[str, Any], betas: tuple[float, ...], device: torch.device
) -> RunConfig:
    if chosen.get("init") is None or not locate(chosen["init"]).is_dir():
        return RunConfig.describe(data, for_new_run(chosen, data, device), betas)
    parent = Run(locate(chosen["init"])).read_config()
    chosen = parent.settings.model_dump(include=INHERITED) | chosen
    same = {name for name in INHERITED if chosen[name] == getattr(parent.settings, name)}
    betas = betas or (parent.betas if "schedule" in same else ())
    config = RunConfig.describe(data, for_new_run(chosen, data, device), betas)
    return config.model_copy(update={"network": parent.network}) if "model" in same else config


def resumed_config(
    stored: RunConfig, folder: Path, data: Dataset, chosen: dict[str, Any], betas: tuple[float, ...]
) -> RunConfig:
    if (stored.shape, stored.fingerprint) != (data.shape, data.fingerprint()):
        raise ValueError(
            f"{folder} was trained on other data: {stored.data}, of shape {stored.shape}.\n"
            "Give it the same data, or train into a new folder."
        )
    if betas and stored.betas and betas != stored.betas:
        raise ValueError(f"{folder} was started with other betas; use a new folder")
    settings = for_resumed_run(chosen, stored.settings)
    return stored.model_copy(update={"format": FORMAT, "settings": settings})


def prepare_network(network: nn.Module, settings: Settings) -> None:
    """Load and freeze what the settings say, before the first step."""
    if settings.init is not None:
        path = locate(settings.init)
        path = path / "ema.safetensors" if path.is_dir() else path
        mismatch = load_weights(network, path, strict=settings.strict)
        if any(mismatch):
            warnings.warn(f"not loaded from {settings.init}: {mismatch}", stacklevel=2)
    if settings.freeze:
        freeze(network, *settings.freeze.replace(",", " ").split())
        if len(frozen_names(network)) == len(list(network.parameters())):
            raise ValueError(f"freezing {settings.freeze!r} leaves nothing to train")
