"""Read and write the folders of diffusers' pixel-space pipelines, such as `DDPMPipeline`."""

import json
import re
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gentools.diffusion import DDPMSchedule, NetworkDenoiser
from gentools.interop.schedulers import PREDICTION_TYPES, from_scheduler
from gentools.models.diffusers_networks import DiffusersUNet

INDEX = "model_index.json"


class Pipeline(NamedTuple):
    denoiser: NetworkDenoiser
    shape: tuple[int, ...]
    classes: tuple[int, ...]


def load_pipeline(source: str | Path) -> Pipeline:
    """Load a folder, or a name on the hub. Only diffusers' own classes are ever built."""
    import diffusers

    folder = source if isinstance(source, Path) else _descriptions(source)
    try:
        index = json.loads((folder / INDEX).read_bytes())
        parts = {name: kind[1] for name, kind in index.items() if isinstance(kind, list)}
    except (OSError, ValueError, AttributeError, IndexError) as error:
        raise ValueError(f"{source} is no diffusers pipeline: it has no whole {INDEX}") from error
    kind = getattr(diffusers, str(parts.get("scheduler")), None)
    known = isinstance(kind, type) and issubclass(kind, diffusers.SchedulerMixin)
    if parts.keys() != {"unet", "scheduler"} or parts["unet"] != "UNet2DModel" or not known:
        raise ValueError(
            f"{source} is made of {', '.join(map(str, parts.values()))}.\n"
            "gentools samples pipelines of one UNet2DModel and one of diffusers' schedulers."
        )

    def load(kind: Any, part: str, **options: Any) -> Any:
        subfolder = part if (folder / part).is_dir() else None  # early pipelines have none
        try:
            with warnings.catch_warnings(action="ignore"):  # about diffusers' own use of the hub
                return kind.from_pretrained(str(source), subfolder=subfolder, **options)
        except (OSError, ValueError, RuntimeError) as error:
            reason = str(error).strip().splitlines()[0]
            raise ValueError(f"could not load the {part} of {source}: {reason}") from error

    schedule, target = from_scheduler(load(kind, "scheduler"))
    options = {"variant": _variant(source), "low_cpu_mem_usage": False, "output_loading_info": True}
    with torch.random.fork_rng(devices=[]):
        unet, report = load(diffusers.UNet2DModel, "unet", **options)
    if report["missing_keys"]:
        raise ValueError(f"the unet of {source} lacks weights, such as {report['missing_keys'][0]}")
    size = unet.config.sample_size
    if size is None or unet.config.class_embed_type or not isinstance(schedule, DDPMSchedule):
        raise ValueError(f"{source} needs a sample_size, a DDPM schedule, and plain or no classes")
    return Pipeline(
        NetworkDenoiser(DiffusersUNet(unet.float(), any_class=False), schedule, target),
        shape=(unet.config.in_channels, *((size, size) if isinstance(size, int) else size)),
        classes=tuple(range(unet.config.num_class_embeds or 0)),
    )


def _variant(source: str | Path) -> str | None:
    """Such as "fp16", if the weights were saved only under that name."""
    from huggingface_hub import list_repo_files

    files = [path.name for path in Path(source).glob("**/diffusion_pytorch_model*")]
    if isinstance(source, str):
        with suppress(Exception):  # offline; each HTTP client has errors of its own
            files = list_repo_files(source)
    found = re.findall(r"diffusion_pytorch_model(?:\.(\w+))?\.(?:safetensors|bin)", " ".join(files))
    return min(found, default="") or None


def _descriptions(name: str) -> Path:
    """The JSON files of a model on the hub, which say whether its weights are worth fetching."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns="*.json"))
    except Exception as error:  # each HTTP client has errors of its own
        raise ValueError(
            f"{name} is not a gentools run: there is no such folder.\n"
            f"Nor could it be fetched from the hub ({type(error).__name__})."
        ) from error


def save_pipeline(denoiser: NetworkDenoiser, folder: Path, label: int | None) -> None:
    """Write a `DDPMPipeline`. That passes no class, so `label`, or any class, is built in."""
    from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

    network, schedule = denoiser.network, denoiser.schedule
    if not isinstance(network, DiffusersUNet):
        raise ValueError(
            "diffusers has no class for this run's network.\n"
            "Train a new run with --model diffusers-unet, and export that."
        )
    if not isinstance(schedule, DDPMSchedule) or denoiser.target not in PREDICTION_TYPES:
        raise ValueError(
            "diffusers' DDPMPipeline cannot follow this run's schedule or target.\n"
            "Train a new run with a DDPM schedule, such as cosine, and the target noise, x0 or v."
        )
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty; export into a new folder")

    weights = dict(network.unet.state_dict())
    if (table := weights.pop("class_embedding.weight", None)) is not None:
        # The class's vector is added to the time's, so it can join the time's last bias.
        row = 0 if label is None else label + network.any_class
        bias = "time_embedding.linear_2.bias"
        weights[bias] = weights[bias] + table[row]
    channels = network.sizes["in_channels"]
    for name in ("conv_out.weight", "conv_out.bias"):  # a predicted variance was never trained
        weights[name] = weights[name][:channels]
    with torch.random.fork_rng(devices=[]):
        unet = UNet2DModel(**network.sizes | {"num_class_embeds": None, "out_channels": channels})
    unet.load_state_dict(weights)

    scheduler = DDPMScheduler(
        num_train_timesteps=len(schedule.betas),
        trained_betas=schedule.betas.tolist(),
        prediction_type=PREDICTION_TYPES[str(denoiser.target)],
        timestep_spacing="trailing",
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        DDPMPipeline(unet, scheduler).save_pretrained(scratch)
        folder.mkdir(exist_ok=True)
        for part in ("unet", "scheduler", INDEX):  # the index comes last, and makes it a pipeline
            Path(scratch, part).rename(folder / part)
