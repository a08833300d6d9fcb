"""`gentools sample`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from gentools._arguments import require_count
from gentools.cli.config_file import read_config
from gentools.cli.user_code import UserCode
from gentools.data import save_npz, to_uint8
from gentools.data.dataset import MOST_IN_MEMORY
from gentools.data.npy import write_npy
from gentools.training import Model, load_model
from gentools.viz import plot_points, save_animation, save_grid, save_images

FOLDER = "a folder"
OUTPUTS = {
    "pictures": (".png", ".gif", ".npz", ".npy", FOLDER),
    "points": (".png", ".npz", ".npy"),
    "latents": (".npy",),
}


def run(
    source: str,
    out: Path,
    n: int = 100,
    device: str = "auto",
    config: Path | None = None,
    **options: Any,
) -> None:
    model = load_model(source, device=device, network=own_network(config))
    form = FOLDER if out.is_dir() or not out.suffix else out.suffix.lower()
    if form not in OUTPUTS[model.kind]:
        raise ValueError(
            f"cannot write {form}; {model.kind} go to {', '.join(OUTPUTS[model.kind])}"
        )
    fit = MOST_IN_MEMORY // (math.prod(model.shape) * (1 if model.kind == "pictures" else 4) + 9)
    require_count(f"--n for {form}", n, most={".png": 10_000, ".gif": 400, ".npz": fit}.get(form))
    labels = model.labels(n, options.get("label"))

    def stored() -> Iterator[Tensor]:
        for items, _ in drawing(model, n, **options):
            yield to_uint8(items) if model.kind == "pictures" else items

    if form == ".png":
        save_picture(out, torch.cat([*stored()]), labels)
    elif form == ".npz":
        save_npz(out, torch.cat([*stored()]), labels)
    elif form == ".npy":
        write_npy(out, (n, *model.shape), stored(), labels)
    elif form == ".gif":
        options.pop("batch_size", None)  # a film shows all of its samples at once
        save_animation(out, model.trajectory(n, **options), _columns(n, labels))
    else:
        _require_no_strays(out, n)
        paths = (out / _file_name(index) for index in range(n))
        for images in stored():
            save_images([next(paths) for _ in images], images)
    print(f"Wrote {n:,} samples to {out}")


def own_network(config: Path | None) -> UserCode | None:
    """The network that a `--config` file names, if it names one."""
    model = None if config is None else read_config(config).get("model")
    return model if isinstance(model, UserCode) else None


def drawing(model: Model, n: int, **options: Any) -> Iterator[tuple[Tensor, Tensor | None]]:
    """`model.batches`, with a progress bar if it takes a while."""
    with tqdm(desc="drawing", total=n, delay=2, disable=None, leave=False) as bar:
        for items, labels in model.batches(n, **options):
            bar.update(len(items))
            yield items, labels


def save_picture(path: Path, items: Tensor, labels: Tensor | None) -> None:
    """Points as a scatter plot, and pictures as a grid."""
    if items.ndim == 2:
        plot_points(items, labels).save(path)
    else:
        save_grid(path, items, _columns(len(items), labels))


def _columns(n: int, labels: Tensor | None) -> int:
    """About square, and with each column in one class unless there are very many."""
    classes = 1 if labels is None else len(labels.unique())
    cycle = classes if classes <= 20 else 1
    return min(n, cycle * math.ceil(math.sqrt(n) / cycle))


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
