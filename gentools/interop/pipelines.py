"""Read and write the folders of diffusers' pixel-space pipelines, such as `DDPMPipeline`."""

import inspect
import json
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from gentools import _hub
from gentools.diffusion import DDPMSchedule, NetworkDenoiser
from gentools.diffusion.conditions import Condition, named
from gentools.interop.schedulers import PREDICTION_TYPES, from_scheduler
from gentools.models.diffusers_networks import DiffusersUNet

INDEX = "model_index.json"

# A variant, such as "fp16", is another copy of the weights. A copy may be split into many files.
_WEIGHTS_FILE = re.compile(
    r"(?:unet/)?diffusion_pytorch_model(?:\.(?P<variant>\w+))?(?:-\d+-of-\d+)?"
    r"\.(?P<format>safetensors|bin)"
)


@dataclass(frozen=True)
class Pipeline:
    """What gentools needs in order to sample from a diffusers pipeline, or to fine-tune it."""

    denoiser: NetworkDenoiser
    shape: tuple[int, ...]  # (channels, height, width)
    classes: tuple[int, ...]
    clip: bool  # whether sampling clips the prediction of x0 to [-1, 1]


class LearnedVarianceDenoiser(NetworkDenoiser):
    """A denoiser whose network also predicts the variance of each step (Nichol and Dhariwal 2021).

    The sampler `ddpm` uses that variance.
    """

    network: DiffusersUNet

    def predict_variance(self, x: Tensor, t: Tensor, label: Condition = None) -> Tensor:
        """Return the paper's v, which is 0 for the small variance and 1 for the large one."""
        time = torch.as_tensor(t).to(x).expand(len(x))
        out = self.network.all_channels(x, time, named(label).get("label"))
        return (out[:, x.shape[1] :] + 1) / 2  # The network's output is from -1 to 1.


def load_pipeline(source: str | Path) -> Pipeline:
    """Load a pipeline from a folder, or from the hub if `source` is a name such as `hf:OWNER/NAME`.

    Only classes of diffusers itself are built, so no code from the pipeline is run. A setting that
    gentools cannot follow raises a `ValueError` that names it.
    """
    import diffusers

    folder = _fetch(str(source)) if _hub.is_hub_name(source) else Path(source)
    if not folder.is_dir():
        raise ValueError(
            f"{source}: there is no such folder.\n"
            f"A model on the Hugging Face hub is written {_hub.HUB_PREFIX}OWNER/NAME."
        )
    scheduler = _load_part(_scheduler_class(folder, source), folder, "scheduler", source)
    schedule, target = from_scheduler(scheduler)
    if not isinstance(schedule, DDPMSchedule):
        raise ValueError(f"{source} has a {type(scheduler).__name__}, and needs a DDPM schedule")
    clip = _clips(scheduler, source)

    with torch.random.fork_rng(devices=[]):  # Building the network uses random numbers.
        unet, report = _load_part(
            diffusers.UNet2DModel,
            folder,
            "unet",
            source,
            variant=_variant(_files_in(folder)),
            low_cpu_mem_usage=False,
            output_loading_info=True,
        )
    if report["missing_keys"]:
        raise ValueError(f"the unet of {source} lacks weights, such as {report['missing_keys'][0]}")
    _check_unet(unet.config, len(schedule.betas), source)

    network = DiffusersUNet(unet.float(), any_class=False)
    if _learns_variance(scheduler, unet.config, source):
        denoiser: NetworkDenoiser = LearnedVarianceDenoiser(network, schedule, target)
    else:
        denoiser = NetworkDenoiser(network, schedule, target)
    return Pipeline(
        denoiser,
        shape=_image_shape(unet.config, source),
        classes=tuple(range(unet.config.num_class_embeds or 0)),
        clip=clip,
    )


def _fetch(name: str) -> Path:
    """Return a local folder with this pipeline, and download only one copy of its weights."""
    prepared = _hub.prepared_copy(name)
    if prepared is not None:
        return prepared
    cached = _hub.cached_copy(name, [INDEX, "*scheduler_config.json"])
    if cached is not None and _has_whole_weights(cached):
        return cached
    # The JSON files come first, so that the weights of an unsupported pipeline are never fetched.
    _scheduler_class(_hub.download(name, ["*.json"]), name)
    return _hub.download(name, ["*.json", *_weights(_hub.list_files(name))])


def _files_in(folder: Path) -> list[str]:
    paths = [*folder.glob("*"), *folder.glob("unet/*")]
    return [path.relative_to(folder).as_posix() for path in paths]


def _variant(files: Iterable[str]) -> str | None:
    """Return a variant such as "fp16" if the weights exist only under that name, or else None."""
    matches = filter(None, map(_WEIGHTS_FILE.fullmatch, files))
    variants = [match["variant"] or "" for match in matches]
    return min(variants, default="") or None


def _weights(files: list[str]) -> list[str]:
    """Return the files of one copy of the weights. Safetensors are preferred to pickles."""
    matches = filter(None, map(_WEIGHTS_FILE.fullmatch, files))
    chosen = [match for match in matches if match["variant"] == _variant(files)]
    safe = [match for match in chosen if match["format"] == "safetensors"]
    return [match.string for match in safe or chosen]


def _has_whole_weights(folder: Path) -> bool:
    """Return whether the weights are there. An interrupted download leaves only some files."""
    files = _weights(_files_in(folder))
    if not files:
        return False
    split = re.search(r"-of-(\d+)", files[0])
    return split is None or len(files) == int(split[1])


def _scheduler_class(folder: Path, source: str | Path) -> type:
    """Check that gentools supports the parts in the index, and return the scheduler's class."""
    import diffusers

    try:
        index = json.loads((folder / INDEX).read_bytes())
        # Each part is listed as [library, class name].
        parts = {name: entry[1] for name, entry in index.items() if isinstance(entry, list)}
    except (OSError, ValueError, AttributeError, IndexError) as error:
        raise ValueError(
            f"{source} is not a diffusers pipeline: its {INDEX} is missing or damaged"
        ) from error

    if parts.keys() == {"unet", "scheduler"} and parts["unet"] == "UNet2DModel":
        found = getattr(diffusers, str(parts["scheduler"]), None)
        if isinstance(found, type) and issubclass(found, diffusers.SchedulerMixin):
            return found
    raise ValueError(
        f"{source} is made of {', '.join(map(str, parts.values()))}.\n"
        "gentools samples pipelines of one UNet2DModel and one of diffusers' schedulers."
    )


def _load_part(part_class: Any, folder: Path, part: str, source: str | Path, **options: Any) -> Any:
    """Load the scheduler or the unet. Early pipelines keep both at the top of their folder."""
    if (folder / part).is_dir():
        folder = folder / part
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about diffusers' own code.
            return part_class.from_pretrained(folder, local_files_only=True, **options)
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"could not load the {part} of {source}: {reason}") from error


def _scheduler_setting(scheduler: Any, name: str) -> Any:
    """Return a setting, or None if this class of scheduler does not use it.

    A config can hold settings that are left over from another class, and that have no effect.
    """
    if name in inspect.signature(type(scheduler)).parameters:
        return scheduler.config[name]
    return None


def _clips(scheduler: Any, source: str | Path) -> bool:
    """Return whether the scheduler clips x0 to [-1, 1], and refuse any other limit on x0."""
    if _scheduler_setting(scheduler, "thresholding"):
        # Dynamic thresholding with a largest threshold of 1 is the same as clipping.
        limit = "sample_max_value"
        setting = "thresholding"
    elif _scheduler_setting(scheduler, "clip_sample"):
        limit = "clip_sample_range"
        setting = "clip_sample"
    else:
        return False
    value = _scheduler_setting(scheduler, limit)
    if value not in (None, 1):
        raise ValueError(
            f"the scheduler of {source} has {setting} with {limit}={value}, and gentools can only "
            f"clip to [-1, 1].\nIn a copy of its scheduler_config.json, set {limit} to 1, or "
            f"{setting} to false."
        )
    return True


def _learns_variance(scheduler: Any, unet_config: Any, source: str | Path) -> bool:
    """Return whether the network predicts a variance that the scheduler is set to use."""
    variance_type = scheduler.config.get("variance_type")
    if unet_config.out_channels == unet_config.in_channels:
        return False  # diffusers has no prediction to use either.
    if variance_type == "learned":
        raise ValueError(
            f"the scheduler of {source} has variance_type='learned', and gentools follows only "
            "'learned_range'.\nTo use a fixed variance, set variance_type to 'fixed_small' in a "
            "copy of its scheduler_config.json."
        )
    return bool(variance_type == "learned_range")


def _check_unet(config: Any, timesteps: int, source: str | Path) -> None:
    """Refuse a network that does not fit its scheduler, or that gentools cannot call."""
    if config.class_embed_type:
        problem = f"class_embed_type={config.class_embed_type!r}; only numbered classes work"
    elif config.out_channels not in (config.in_channels, 2 * config.in_channels):
        problem = f"in_channels={config.in_channels} but out_channels={config.out_channels}"
    elif config.time_embedding_type == "fourier":
        problem = "time_embedding_type='fourier', which is undefined at DDPM's time 0"
    elif config.time_embedding_type == "learned" and config.num_train_timesteps < timesteps:
        problem = (
            f"a learned time embedding with num_train_timesteps={config.num_train_timesteps}, "
            f"but its scheduler has {timesteps}"
        )
    else:
        return
    raise ValueError(f"the unet of {source} has {problem}")


def _image_shape(config: Any, source: str | Path) -> tuple[int, int, int]:
    """Return the (channels, height, width) of the images that the network generates."""
    size = config.sample_size
    if size is None:
        raise ValueError(f"the unet of {source} has no sample_size; set one in its config.json")
    height, width = (size, size) if isinstance(size, int) else size
    multiple = 2 ** (len(config.block_out_channels) - 1)
    if height % multiple or width % multiple:
        raise ValueError(
            f"the unet of {source} has sample_size={size}, but it needs multiples of {multiple}"
        )
    return config.in_channels, height, width


def save_pipeline(
    denoiser: NetworkDenoiser, folder: Path, label: int | None, *, clip: bool = True
) -> None:
    """Write the denoiser as a `DDPMPipeline` into `folder`, which must be new or empty.

    A `DDPMPipeline` passes no class to its network, so the class `label` is built into the
    weights. None builds in "no class". `clip` says whether sampling clips x0 to [-1, 1].

    If writing fails, an `OSError` is raised and nothing is left behind.
    """
    from diffusers import DDPMPipeline, DDPMScheduler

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

    # Fine-tuning does not train a variance, so only an unchanged pipeline keeps its own.
    keep_variance = isinstance(denoiser, LearnedVarianceDenoiser)
    scheduler = DDPMScheduler(
        num_train_timesteps=len(schedule.betas),
        trained_betas=schedule.betas.tolist(),
        prediction_type=PREDICTION_TYPES[str(denoiser.target)],
        timestep_spacing="trailing",
        variance_type="learned_range" if keep_variance else "fixed_small",
        clip_sample=clip or denoiser.clip_x0,
    )
    unet = _unconditional_unet(network, label, keep_variance=keep_variance)
    _write(DDPMPipeline(unet, scheduler), folder)


def _unconditional_unet(network: DiffusersUNet, label: int | None, *, keep_variance: bool) -> Any:
    """Return a `UNet2DModel` that takes no class, and computes what `network` does for `label`."""
    from diffusers import UNet2DModel

    weights = dict(network.unet.state_dict())
    sizes = {**network.sizes, "num_class_embeds": None}

    class_embedding = weights.pop("class_embedding.weight", None)
    if class_embedding is not None:
        first_class_row = 1 if network.any_class else 0
        row = 0 if label is None else first_class_row + label
        # The class embedding is added to the time embedding, so it can be added to that one's bias.
        bias = "time_embedding.linear_2.bias"
        weights[bias] = weights[bias] + class_embedding[row]

    if not keep_variance:
        sizes["out_channels"] = sizes["in_channels"]
        for name in ("conv_out.weight", "conv_out.bias"):
            weights[name] = weights[name][: sizes["out_channels"]]

    with torch.random.fork_rng(devices=[]):
        unet = UNet2DModel(**sizes)
    unet.load_state_dict(weights)
    return unet


def _write(pipeline: Any, folder: Path) -> None:
    """Save the pipeline in a temporary folder, and move its parts into place once all are whole."""
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            pipeline.save_pretrained(scratch)
            for part in ("unet", "scheduler", INDEX):  # Without the index it is not a pipeline.
                Path(scratch, part).rename(folder / part)
    except (OSError, SafetensorError) as error:
        for part in ("unet", "scheduler"):
            shutil.rmtree(folder / part, ignore_errors=True)
        for path in new_folders:
            with suppress(OSError):  # It was never made, or another program has written to it.
                path.rmdir()
        raise OSError(
            f"could not write the pipeline to {folder}: {error}\n"
            "Nothing was kept. If the disk is full, free some space and export again."
        ) from error
