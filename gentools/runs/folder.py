"""Reading a run's folder."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from gentools.runs.checkpoints import load_checkpoint
from gentools.runs.history import Step, read_history
from gentools.runs.migration import FORMAT, migrate_checkpoint, migrate_config


class Run:
    """The paths of a run's files, and methods that read them. Creating a `Run` writes nothing."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.config = self.folder / "config.json"
        self.metrics = self.folder / "metrics.csv"
        self.scores = self.folder / "scores.csv"
        self.log = self.folder / "log.txt"
        self.checkpoints = self.folder / "checkpoints"
        self.autoencoder = self.folder / "autoencoder.safetensors"  # of a run on latents
        self.autoencoder_run = self.folder / "autoencoder"  # the run that tuned it, if one did

    def is_new(self) -> bool:
        """Whether the folder does not exist, or holds only hidden files."""
        if not self.folder.is_dir():
            return not self.folder.exists()
        return all(path.name.startswith(".") for path in self.folder.iterdir())

    def read_config(self) -> dict[str, Any]:
        """The contents of `config.json`, in today's format."""
        if not self.config.is_file():
            why = "it has no config.json" if self.folder.is_dir() else "there is no such folder"
            raise ValueError(f"{self.folder} is not a gentools run: {why}")
        try:
            stored = json.loads(self.config.read_bytes())
        except ValueError as error:
            raise ValueError(f"{self.config} is damaged: {error}") from None

        version = stored.get("format") if isinstance(stored, dict) else None
        if not isinstance(version, int):
            raise ValueError(f"{self.folder} is not a gentools run: its config.json has no format")
        if version > FORMAT:
            raise ValueError(f"{self.folder} is a run of format {version}; upgrade gentools")
        try:
            return migrate_config(stored)
        except (KeyError, TypeError) as error:
            raise ValueError(f"{self.config} is damaged: {error!r}") from None

    def read_checkpoint(self) -> tuple[dict[str, Any], list[Step]]:
        """The state to resume from, and the steps that led to it. Both are empty before a save."""
        stored = load_checkpoint(self.checkpoints)
        if stored is None:
            if set(self.folder.glob("*.safetensors")) - {self.autoencoder}:
                raise ValueError(
                    f"{self.folder} has weights but no whole checkpoint to resume from.\n"
                    "You can still sample from it; to train, use a new folder."
                )
            return {}, []
        checkpoint, rows = migrate_checkpoint(stored)
        if rows:
            return checkpoint, [Step.from_row(row) for row in rows]
        return checkpoint, read_history(self.metrics, Step.from_row(checkpoint["step"]))

    def read_weights(self, name: str, network: nn.Module) -> None:
        """Load the file `NAME.safetensors` into the network."""
        path = self.folder / f"{name}.safetensors"
        if not path.is_file():
            raise ValueError(f"{self.folder} has no {path.name} yet; train it further first")
        try:
            network.load_state_dict(safetensors.torch.load(path.read_bytes()))
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise ValueError(
                f"{path} is damaged, or belongs to another network.\n"
                "Repeat the training command to write it again from the checkpoint."
            ) from error

    def read_autoencoder(self, autoencoder: nn.Module) -> None:
        """Load the weights of the autoencoder on whose latents this run was trained."""
        try:
            autoencoder.load_state_dict(safetensors.torch.load(self.autoencoder.read_bytes()))
        except (FileNotFoundError, safetensors.SafetensorError, RuntimeError) as error:
            raise ValueError(
                f"{self.autoencoder} is missing or damaged, and the run's latents mean nothing "
                "without it.\nCopy it again from where the run was trained."
            ) from error
