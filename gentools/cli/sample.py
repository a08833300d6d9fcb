"""`gentools sample`."""

import math
from pathlib import Path
from typing import Any

from torch import Tensor

from gentools._arguments import require_count
from gentools.data import save_npz
from gentools.training import load_model
from gentools.viz import plot_points, save_animation, save_grid, save_images

MOST_DRAWN = {".png": 10_000, ".gif": 400}  # samples in one picture


def run(source: str, out: Path, n: int = 100, device: str = "auto", **options: Any) -> None:
    kind = "" if out.is_dir() else out.suffix.lower()
    if kind not in ("", ".png", ".gif", ".npz"):
        raise ValueError(
            f"cannot write {kind}; end --out with .png, .gif or .npz, or name a folder"
        )
    require_count(f"--n for {kind or 'a folder'}", n, most=MOST_DRAWN.get(kind))
    model = load_model(source, device=device)
    if len(model.shape) == 1 and kind not in (".png", ".npz"):
        raise ValueError("this model makes points, which go to a .png or an .npz file")

    if kind == ".npz":
        save_npz(out, *model.sample(n, **options))
    elif kind == ".png":
        save_picture(out, *model.sample(n, **options))
    elif kind == ".gif":
        options.pop("batch_size", None)  # a film shows all of its samples at once
        classes = 1 if "label" in options else len(model.classes)
        save_animation(out, model.trajectory(n, **options), _columns(n, classes))
    else:
        _require_no_strays(out, n)
        items, _ = model.sample(n, **options)
        save_images([out / _file_name(index) for index in range(n)], items)
    print(f"Wrote {n:,} samples to {out}")


def save_picture(path: Path, items: Tensor, labels: Tensor | None) -> None:
    """Points as a scatter plot, and pictures as a grid."""
    if items.ndim == 2:
        plot_points(items, labels).save(path)
    else:
        save_grid(path, items, _columns(len(items), 1 if labels is None else len(labels.unique())))


def _columns(n: int, classes: int) -> int:
    """About square, and with each column in one class unless there are very many."""
    cycle = classes if 1 <= classes <= 20 else 1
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
