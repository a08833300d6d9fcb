"""The folder in which a run lives. `docs/runs.md` describes each file."""

import time
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from gentools._files import write_whole
from gentools.training.checkpoints import load_checkpoint
from gentools.training.config import RunConfig


class Run:
    """Reads and writes one run folder. Making a `Run` touches nothing."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.checkpoints = self.folder / "checkpoints"

    def is_new(self) -> bool:
        """Whether the folder is absent, or holds nothing but hidden files."""
        if not self.folder.is_dir():
            return not self.folder.exists()
        return all(path.name.startswith(".") for path in self.folder.iterdir())

    def read_config(self) -> RunConfig:
        path = self.folder / "config.json"
        if not path.is_file():
            why = "it has no config.json" if self.folder.is_dir() else "there is no such folder"
            raise ValueError(f"{self.folder} is not a gentools run: {why}")
        return RunConfig.read(path)

    def write_config(self, config: RunConfig) -> None:
        write_whole(self.folder / "config.json", f"{config.model_dump_json(indent=2)}\n".encode())

    def read_checkpoint(self) -> dict[str, Any] | None:
        """The state to resume from, or None if the run has saved nothing yet."""
        state = load_checkpoint(self.checkpoints)
        if state is None and any(self.folder.glob("*.safetensors")):
            raise ValueError(
                f"{self.folder} has weights but no whole checkpoint to resume from.\n"
                "You can still sample from it; to train, use a new folder."
            )
        return state

    def read_weights(self, name: str, network: nn.Module) -> None:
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

    def write_weights(self, name: str, network: nn.Module) -> None:
        weights = {
            key: value.cpu().contiguous().clone() for key, value in network.state_dict().items()
        }
        write_whole(self.folder / f"{name}.safetensors", safetensors.torch.save(weights))

    def log(self, message: str) -> None:
        with (self.folder / "log.txt").open("a", encoding="utf-8") as file:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), message, file=file)
