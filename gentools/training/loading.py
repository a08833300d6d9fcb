"""From a name or a folder to a `Model`."""

import re
from pathlib import Path

import torch

from gentools._devices import pick_device
from gentools._places import ASSETS, prepared_model
from gentools.interop.pipelines import INDEX, load_pipeline
from gentools.training.model import Model
from gentools.training.networks import OwnNetwork
from gentools.training.run import Run

BUNDLED = "pretrained-digits"


def load_model(
    source: str | Path, *, ema: bool = True, device: str = "auto", network: OwnNetwork | None = None
) -> Model:
    """The model in a run folder, a diffusers folder or a hub name, or "pretrained-digits".

    `ema=False` gives a run's raw weights in place of their average. A run that trained a network
    of your own needs a `network` like it, into which the weights are loaded.
    """
    chosen_device, path = pick_device(device), Path(source).expanduser()
    bundled = locate(source) != path
    foreign = (path / INDEX).is_file() or _is_hub_name(source)
    if (bundled or foreign) and not (ema and network is None):
        raise ValueError(f"{source} comes with one network and one set of weights")

    if foreign:
        path = path if path.is_dir() else prepared_model(str(source))
        denoiser, shape, classes = load_pipeline(path if path.is_dir() else str(source))
        model = Model(denoiser=denoiser, kind="pictures", shape=shape, classes=classes)
    else:
        run = Run(locate(source))
        config = run.read_config()
        with torch.random.fork_rng(devices=[]):
            model = config.make_model(config.make_network(network))
        run.read_weights("ema" if ema else "model", model.denoiser.network)
    model.denoiser.network.eval().to(chosen_device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model


def locate(source: str | Path) -> Path:
    """The path that `source` names. The bundled model is a run like any other."""
    path = Path(source).expanduser()
    return ASSETS / BUNDLED if source == BUNDLED and not path.exists() else path


def _is_hub_name(source: str | Path) -> bool:
    """Like `google/ddpm-cifar10-32`, and unlike a mistyped `runs/demo` where `runs` is a folder."""
    name = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", source) if isinstance(source, str) else None
    return name is not None and not Path(name[1]).exists()
