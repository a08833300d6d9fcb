"""From a name or a folder to a `Model`, and from a `Model` to a folder that diffusers loads."""

import re
from collections.abc import Callable
from copy import copy, deepcopy
from pathlib import Path

import torch
from torch import nn

from gentools._devices import pick_device
from gentools._places import ASSETS, prepared_model
from gentools._seeds import seeded
from gentools.diffusion import Schedule
from gentools.diffusion.targets import TargetRule
from gentools.interop.pipelines import INDEX, Pipeline, load_pipeline, save_pipeline
from gentools.models.lora import merge_lora, scale_lora
from gentools.objectives import Diffusion, Objective
from gentools.objectives.distil import Student
from gentools.runs.folder import Run
from gentools.training.model import Model
from gentools.training.settings import split_parts
from gentools.training.setup.config import RunConfig
from gentools.training.setup.hardware import layout_for

BUNDLED = "pretrained-digits", "pretrained-emoji"


def load_model(
    source: str | Path,
    *,
    ema: bool = True,
    device: str | torch.device = "auto",
    network: nn.Module | Callable[[], nn.Module] | None = None,
    objective: Objective | Callable[..., Objective] | None = None,
    schedule: Schedule | None = None,
    target: TargetRule | None = None,
    lora_scale: float | None = None,
) -> Model:
    """The model in a run folder, a diffusers folder or a hub name, or one of `BUNDLED`.

    `ema=False` gives a run's raw weights in place of their average. A run stores no code, so give
    it any `network`, `objective`, `schedule` or `target` of your own that it was trained with.
    The weights are loaded into yours, and the model keeps a copy. For a run with a LoRA,
    `lora_scale` says how much of it to add: 0 is the base, and 1 is as trained.
    """
    chosen_device = pick_device(device)
    _, own = split_parts(
        {"model": network, "objective": objective, "schedule": schedule, "target": target}
    )
    if (is_pipeline(source) or locate(source).parent == ASSETS) and (own or not ema):
        raise ValueError(f"{source} comes with one network and one set of weights")

    if is_pipeline(source):
        pipeline = read_pipeline(source)
        denoiser, shape, classes = pipeline.denoiser, pipeline.shape, pipeline.classes
        made: Objective = Diffusion(denoiser.network, denoiser.schedule, denoiser.target)
        model = Model(
            denoiser=denoiser, kind="pictures", shape=shape, classes=classes, objective=made
        )
        channels_last = True
    else:
        run = Run(locate(source))
        config = RunConfig.read(run)
        with seeded(0):
            made, weighted = config.make_objective(own)
        run.read_weights("ema" if ema else "model", weighted)
        made = deepcopy(made.eval().to(chosen_device)) if own else made
        model, channels_last = config.make_model(made), config.channels_last
    if lora_scale is not None:
        scale_lora(made, lora_scale)
    layout = layout_for(chosen_device, channels_last=channels_last)
    made.eval().to(chosen_device, memory_format=layout)  # type: ignore[call-overload]
    return model


def export(model: Model, folder: str | Path, label: int | str | None = None) -> None:
    """Write a `DDPMPipeline` that draws the class `label`, or any class, without guidance."""
    if model.kind != "pictures":
        raise ValueError(f"a DDPMPipeline draws pictures, and this model makes {model.kind}")
    if model.denoiser is None or isinstance(model.denoiser, Student):
        raise ValueError("a DDPMPipeline is a diffusion model, and this one has another objective")
    chosen = None if label is None else model.labels(1, label)
    if chosen is None and model.classes and not model.guidable:
        raise ValueError("this model has never drawn without a class, so choose one with --label")
    plain = copy(model.denoiser)
    plain.network = merge_lora(plain.network)
    save_pipeline(plain, Path(folder).expanduser(), None if chosen is None else int(chosen))


def locate(source: str | Path) -> Path:
    """The path that `source` names. A bundled model is a run like any other."""
    path = Path(source).expanduser()
    return ASSETS / source if source in BUNDLED and not path.exists() else path


def is_pipeline(source: str | Path) -> bool:
    """A diffusers folder, or a hub name: not a mistyped `runs/demo` where `runs` is a folder."""
    name = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", source) if isinstance(source, str) else None
    return (locate(source) / INDEX).is_file() or (name is not None and not Path(name[1]).exists())


def read_pipeline(source: str | Path) -> Pipeline:
    path = locate(source) if locate(source).is_dir() else prepared_model(str(source))
    return load_pipeline(path if path.is_dir() else str(source))
