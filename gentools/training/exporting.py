"""A model as a folder that stock diffusers loads."""

from pathlib import Path

from gentools.interop.pipelines import save_pipeline
from gentools.training.model import Model


def export(model: Model, folder: str | Path, label: int | str | None = None) -> None:
    """Write a `DDPMPipeline` that draws the class `label`, or any class, without guidance."""
    if model.kind != "pictures":
        raise ValueError(f"a DDPMPipeline draws pictures, and this model makes {model.kind}")
    chosen = None if label is None else model.labels(1, label)
    if chosen is None and model.classes and not model.guidable:
        raise ValueError("this model has never drawn without a class, so choose one with --label")
    save_pipeline(
        model.denoiser, Path(folder).expanduser(), None if chosen is None else int(chosen)
    )
