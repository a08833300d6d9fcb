"""From a name or a folder to a `Model`, and from a `Model` to a folder that diffusers loads."""

from collections.abc import Callable
from copy import copy, deepcopy
from pathlib import Path

import torch
from torch import nn

from gentools._devices import pick_device
from gentools._places import ASSETS
from gentools._seeds import seeded
from gentools.diffusion import Schedule
from gentools.diffusion.targets import TargetRule
from gentools.interop.pipelines import save_pipeline
from gentools.models.lora import merge_lora, scale_lora
from gentools.objectives import Diffusion, Objective
from gentools.runs.folder import Run
from gentools.training.model import Model
from gentools.training.setup.autoencoder import make_space
from gentools.training.setup.base import config_of, is_pipeline, locate, read_pipeline
from gentools.training.setup.building import make_model, make_objective
from gentools.training.setup.config import RunConfig
from gentools.training.setup.hardware import layout_for
from gentools.training.setup.parts import separate_parts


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
    """Load a trained model.

    A run stores no code. If it was trained with a `network`, `objective`, `schedule` or `target`
    of your own, pass that again. The weights are loaded into yours, and the model keeps a copy.

    Args:
        source: a run folder, a diffusers pipeline, or a bundled model: "pretrained-creatures",
            "pretrained-digits" or "pretrained-emoji".
        ema: whether to load the moving average of the weights, or the raw weights.
        device: "cpu", "cuda", "mps" or "auto".
        lora_scale: how much of a run's LoRA to apply. 0 gives the base, and 1 is as trained.
    """
    chosen_device = pick_device(device)
    _, parts = separate_parts(
        {"model": network, "objective": objective, "schedule": schedule, "target": target}
    )
    is_bundled = locate(source).parent == ASSETS
    if (is_pipeline(source) or is_bundled) and (parts or not ema):
        raise ValueError(f"{source} comes with one network and one set of weights")

    autoencoder = None
    if is_pipeline(source):
        pipeline = read_pipeline(source)
        config, denoiser = config_of(pipeline), pipeline.denoiser
        diffusion = Diffusion(denoiser.network, denoiser.schedule, denoiser.target, label_dropout=0)
        diffusion.denoiser = denoiser  # which may also predict the variance of each step
        loaded: Objective = diffusion
    else:
        run = Run(locate(source))
        config = RunConfig.read(run)
        with seeded(0):  # building a network must not use up the caller's random numbers
            loaded, trained_part = make_objective(config, parts)
        run.read_weights("ema" if ema else "model", trained_part)
        if config.latents:
            autoencoder = make_space(config.latents, chosen_device)
            run.read_autoencoder(autoencoder)

    if parts:  # the user may go on to change their module, or load other weights into it
        loaded = deepcopy(loaded.eval().to(chosen_device))
    if lora_scale is not None:
        scale_lora(loaded, lora_scale)
    layout = layout_for(chosen_device, channels_last=config.channels_last)
    loaded.eval().to(chosen_device, memory_format=layout)  # type: ignore[call-overload]
    return make_model(config, loaded, autoencoder)


def export(model: Model, folder: str | Path, label: int | str | None = None) -> None:
    """Write a `DDPMPipeline` that generates the class `label`, or any class, without guidance."""
    if model.kind != "pictures":
        raise ValueError(f"a DDPMPipeline makes pictures, and this model makes {model.kind}")
    if model.autoencoder:
        raise ValueError(
            "a DDPMPipeline denoises pixels, and this model denoises latents.\n"
            "Train with --autoencoder none to get a model that can be exported."
        )
    objective = model.objective
    if not isinstance(objective, Diffusion) or not objective.exportable or model.sampling is None:
        raise ValueError("a DDPMPipeline is a diffusion model, and this one has another objective")
    labels = None if label is None else model.labels(1, label)
    if labels is None and model.classes and not model.guidable:
        raise ValueError("this model was never trained without a class; choose one with --label")

    denoiser = copy(objective.denoiser)
    denoiser.network = merge_lora(denoiser.network)
    class_number = None if labels is None else int(labels)
    save_pipeline(denoiser, Path(folder).expanduser(), class_number, clip=model.sampling.clip)
