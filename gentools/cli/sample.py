"""`gentools sample`."""

import math
from argparse import ArgumentParser
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from gentools._arguments import require_count
from gentools.cli.config_file import read_config
from gentools.cli.outputs import require_writable, spare_training_data
from gentools.cli.parser import RUN_HELP, user_path
from gentools.cli.sampling_flags import add_sampling_flags
from gentools.cli.teamwork import as_team
from gentools.cli.user_code import parts_in
from gentools.data import load_data, save_npz, to_uint8
from gentools.data.collection import load_collection
from gentools.data.dataset import MOST_IN_MEMORY
from gentools.data.hints import Hints
from gentools.data.lines import MOST_LINES, save_lines
from gentools.data.npy import write_npy
from gentools.data.sources import SUFFIXES
from gentools.data.transforms import Frame
from gentools.parallel import Team
from gentools.training import Model, load_model
from gentools.viz import save_animation, save_images
from gentools.viz.samples import columns_for, save_samples

FOLDER = "a folder"
OUTPUTS = {
    "pictures": (".png", ".gif", ".npz", ".npy", FOLDER),
    "points": (".png", ".npz", ".npy"),
    "signals": (".png", ".npz", ".npy"),
    "latents": (".npy",),
    "sequences": (".txt",),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="RUN", help=RUN_HELP)
    add(
        "--out", required=True, type=user_path, help="a .png, .gif, .npz, .npy or .txt, or a folder"
    )
    add_sampling_flags(parser, default_n=100)


def run(
    source: str,
    out: Path,
    n: int = 100,
    device: str = "auto",
    config: Path | None = None,
    **flags: Any,
) -> None:
    with as_team(device) as team:
        model, options = model_and_options(source, device, config, flags)
        _write(model, out, team.on_main(lambda: _form_of(out, source)), n, team, options)
        print(f"Wrote {n:,} samples to {out}")


def _form_of(out: Path, source: str) -> str:
    folder = out.is_dir() or not out.suffix
    require_writable(out, folder=folder)
    spare_training_data(out / _file_name(0) if folder else out, source)
    return FOLDER if folder else out.suffix.lower()


def _write(model: Model, out: Path, form: str, n: int, team: Team, options: dict[str, Any]) -> None:
    if form not in OUTPUTS[model.kind]:
        raise ValueError(
            f"cannot write {form}; {model.kind} go to {', '.join(OUTPUTS[model.kind])}"
        )
    if form == FOLDER and model.shape[0] not in (1, 3):
        raise ValueError(f"a PNG file cannot hold {model.shape[0]} channels; write an .npz or .npy")
    fit = MOST_IN_MEMORY // (math.prod(model.shape) * (1 if model.kind == "pictures" else 4) + 9)
    limits = {".png": 10_000, ".gif": 400, ".npz": fit, ".txt": MOST_LINES}
    require_count(f"--n for {form}", n, most=limits.get(form))
    labels = model.labels(n, options.get("label"), options.get("prompt"))
    turns = torch.arange(n) % len(options["prompt"]) if "prompt" in options else labels

    def stored() -> Iterator[Tensor]:
        for items, _ in drawing(model, n, team, **options):
            yield to_uint8(items) if model.kind == "pictures" else items

    if form == FOLDER:
        team.on_main(lambda: _require_no_strays(out, n))
    if not team.is_main:  # it draws its share, and writes nothing
        deque(() if form == ".gif" else stored(), maxlen=0)
    elif form == ".png":
        save_samples(out, torch.cat([*stored()]), turns)
    elif form == ".npz":
        save_npz(out, torch.cat([*stored()]), labels)
    elif form == ".npy":
        write_npy(out, (n, *model.shape), stored(), labels)
    elif form == ".txt":
        save_lines(out, (line for items in stored() for line in model.spell(items)))
    elif form == ".gif":
        options.pop("batch_size", None)  # a film shows all of its samples at once
        save_animation(out, model.trajectory(n, **options), columns_for(n, turns))
    else:
        paths = (out / _file_name(index) for index in range(n))
        for images in stored():
            save_images([next(paths) for _ in images], images)


def model_and_options(
    source: str, device: str, config: Path | None, flags: Mapping[str, Any]
) -> tuple[Model, dict[str, Any]]:
    """The model that the flags describe, and the rest of them as its `sample` takes them."""
    options = dict(flags)
    scale = options.pop("lora_scale", None)
    model = load_model(source, device=device, lora_scale=scale, **_own_parts(config))
    if "start" in options:
        options["start"] = _to_edit(options["start"], model)
    return model, options


def _to_edit(source: str, model: Model) -> Tensor:
    if model.kind != "pictures":
        return load_data(source)[:][0]
    channels, height, width = model.shape
    frame = Frame((height, width), channels if channels in (1, 3) else None)
    if (path := Path(source).expanduser()).is_file() and path.suffix.lower() not in SUFFIXES:
        return load_collection(path, Hints(), frame).items  # one picture, which is no data set
    return load_data(source, size=frame.size, channels=frame.channels).items


def _own_parts(config: Path | None) -> dict[str, Any]:
    """What a `--config` file names of the user's own, as `load_model` takes it."""
    parts = parts_in(read_config(config) if config else {})
    parts.pop("optimiser", None)
    return {"network" if name == "model" else name: part for name, part in parts.items()}


def drawing(
    model: Model, n: int, team: Team, **options: Any
) -> Iterator[tuple[Tensor, Tensor | None]]:
    """`model.batches`, with a progress bar if it takes a while."""
    hidden = None if team.is_main else True
    with tqdm(desc="drawing", total=n, delay=2, disable=hidden, leave=False) as bar:
        for items, labels in model.batches(n, team=team, **options):
            bar.update(len(items))
            yield items, labels


def _file_name(index: int) -> str:
    return f"{index:06d}.png"


def _require_no_strays(folder: Path, n: int) -> None:
    """Whoever scores the folder would take any other picture in it for a sample."""
    if not folder.exists():
        return
    for path in folder.iterdir():
        index = int(path.stem) if path.stem.isdecimal() else n
        if not (path.name.startswith(".") or (index < n and path.name == _file_name(index))):
            raise ValueError(
                f"{folder} already holds other files, such as {path.name}; use a new one"
            )
