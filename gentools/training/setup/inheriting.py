"""What a new run takes from its `init`: a description of the network, and then its weights."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from gentools.data import Dataset
from gentools.diffusion import DDPMSchedule
from gentools.diffusion.conditions import guidance_scale
from gentools.models.presets import PRESETS
from gentools.objectives import Objective
from gentools.runs.folder import Run
from gentools.runs.weights import load_tensors, tensors_in
from gentools.training.loading import is_pipeline, locate, read_pipeline
from gentools.training.settings import OWN, Settings
from gentools.training.setup.config import RunConfig
from gentools.training.text import Tokeniser

# Weights mean nothing apart from these, so a run that starts from another's takes them too.
INHERITED = {"objective", "model", "schedule", "timesteps", "target", "clip_x0"}
INHERITED |= {"text_encoder", "control"}
TEACHER_GUIDANCE = 1.3
WORDS = "text.words.weight"


@dataclass(frozen=True)
class Parent:
    """What goes with some weights. A bare file tells at most which `preset` it looks like."""

    settings: dict[str, Any] = field(default_factory=dict)
    network: dict[str, Any] = field(default_factory=dict)
    betas: tuple[float, ...] = ()
    classes: tuple[int, ...] | None = None
    class_names: tuple[str, ...] = ()
    tokeniser: Tokeniser | None = None
    preset: str | None = None
    config: RunConfig | None = None  # if it is a run

    def as_teacher(self, data: Dataset, guidance: float | None) -> dict[str, Any]:
        """The further settings that its student takes. Guidance would bend points."""
        if self.config is None:
            return {}
        s, shape = self.config.settings, self.config.shape
        if s.objective not in ("diffusion", "distil"):
            raise ValueError("only a diffusion model can be distilled, and init is not one")
        if shape != data.shape:
            raise ValueError(f"the teacher draws the shape {shape}, but the data has {data.shape}")
        usual = 1 if data.kind == "points" else TEACHER_GUIDANCE
        scale = guidance_scale(guidance, usual, possible=s.conditional and s.label_dropout > 0)
        return {"teacher_guidance": scale, "conditional": s.conditional}


def parent_of(init: str | None) -> Parent:
    if init and is_pipeline(init):
        pipeline = read_pipeline(init)
        denoiser, classes = pipeline.denoiser, pipeline.classes
        betas = betas_of(denoiser.schedule)
        settings = {"model": "published", "conditional": bool(classes), "target": denoiser.target}
        network = {"kind": "published", "sizes": denoiser.network.sizes}
        return Parent(
            settings | {"schedule": OWN, "timesteps": len(betas)}, network, betas, classes
        )
    if init and locate(init).is_dir():
        c = RunConfig.read(Run(locate(init)))
        names = INHERITED | ({"conditional"} if c.settings.model == "published" else set())
        settings = c.settings.model_dump(include=names)
        return Parent(settings, c.network, c.betas, c.classes, c.class_names, c.tokeniser, config=c)
    return Parent(preset=_unet_like(tensors_in(locate(init)))) if init else Parent()


def _unet_like(weights: Mapping[str, Tensor]) -> str | None:
    """The preset `UNet` that has the same first two widths, if there is one."""
    found = [[*w.shape[:2]] for name, w in weights.items() if name.endswith("narrow.0.weight")]
    unets = {name: sizes for name, sizes in PRESETS.items() if sizes["kind"] == "unet"}
    return next((name for name, sizes in unets.items() if sizes["widths"][:2] in found), None)


def betas_of(schedule: object) -> tuple[float, ...]:
    return tuple(schedule.betas.tolist()) if type(schedule) is DDPMSchedule else ()


def inherit_weights(network: nn.Module, init: str, settings: Settings) -> None:
    if is_pipeline(init):
        published = read_pipeline(init).denoiser.network
        source = published.get_submodule("unet") if settings.model == OWN else published
        theirs = source.state_dict()
    elif locate(init).is_dir():
        theirs = _with_new_words(tensors_in(locate(init) / "ema.safetensors"), network.state_dict())
    else:
        theirs = tensors_in(locate(init))
    if isinstance(network, Objective) and theirs.keys().isdisjoint(network.state_dict()):
        theirs = _for_each_copy(theirs, network)
    if any(mismatch := load_tensors(network, theirs, init, strict=settings.strict)):
        warnings.warn(f"not loaded from {init}: {mismatch}", stacklevel=2)


def _for_each_copy(theirs: dict[str, Tensor], objective: Objective) -> dict[str, Tensor]:
    """An objective may hold several copies of its network, such as a student and its teacher."""
    kind = type(getattr(objective, "network", None))
    copies = [name for name, part in objective.named_children() if type(part) is kind]
    return {f"{copy}.{name}": theirs[name] for copy in copies for name in theirs} or theirs


def _with_new_words(theirs: Mapping[str, Tensor], ours: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Words that the parent never saw come last in the table, and keep their random vectors."""
    fresh = next((table.cpu() for name, table in ours.items() if name.endswith(WORDS)), None)
    return {
        name: torch.cat([known, fresh[len(known) :]])
        if name.endswith(WORDS) and fresh is not None and known.shape[1:] == fresh.shape[1:]
        else known
        for name, known in theirs.items()
    }
