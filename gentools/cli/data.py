"""`gentools data`."""

import warnings
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from gentools.cli.outputs import require_writable, spare_input
from gentools.cli.parser import SOURCE_HELP, user_path
from gentools.cli.reading_flags import READING, add_reading_flags, parsed
from gentools.cli.user_code import built
from gentools.data import Dataset, load_data, save_npy, save_npz, subset
from gentools.data.lines import lines_of

LISTED, PREVIEWED = 20, 100


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="SOURCE", help=SOURCE_HELP)
    add("--out", type=user_path, metavar="FILE", help=".npz or .npy for all of it, .png for a look")
    add_reading_flags(parser)


def run(out: Path | None = None, **flags: Any) -> None:
    kind = None if out is None else out.suffix.lower()
    if kind not in (None, ".npz", ".npy", ".png"):
        raise ValueError(f"cannot write {out}; end --out with .npz, .npy or .png")
    if out is not None:
        spare_input(out, Path(flags["data"]).expanduser())
        require_writable(out)
    data = data_from(flags)
    print(data)
    for text in (lines_of(data) if data.alphabet else data.captions or [])[:3]:
        print(f"  {text[:90]!r}")
    if data.labels is not None:
        counts = data.labels.long().bincount()
        for label in data.classes[:LISTED]:
            name = data.class_names[label] if data.class_names else ""
            print(f"{label:>5}  {int(counts[label]):>9,}  {name}".rstrip())
        if len(data.classes) > LISTED:
            print(f"  and {len(data.classes) - LISTED:,} more classes")
    if out is not None:
        _write(out, data)
        print(f"Wrote {out}")


def data_from(options: dict[str, Any]) -> Dataset:
    """Load the data that `options` describe, taking those entries out of it."""
    if "data" not in options:
        raise ValueError("say which data to use, with --data")
    how = parsed({name: options.pop(name) for name in READING & {*options}})
    return load_data(built(options.pop("data")), **how)


def _write(out: Path, data: Dataset) -> None:
    if data.alphabet:
        raise ValueError("text is read from its own file, and is neither packed nor drawn")
    if data.conditions and out.suffix.lower() != ".png":
        warnings.warn(f"{out} will not hold {', '.join(data.conditions)}", stacklevel=2)
    if out.suffix.lower() == ".npy":
        save_npy(out, data.items, data.labels)
    elif data.kind == "latents":
        raise ValueError("latents are not pictures, and go only to an .npy file")
    elif out.suffix.lower() == ".npz":
        save_npz(out, data.items, data.labels)
    else:
        from gentools.viz.samples import save_samples  # brings matplotlib, which is slow to import

        shown = subset(data, min(len(data), PREVIEWED)) if data.kind == "pictures" else data
        save_samples(out, shown.items, None if data.kind == "pictures" else data.labels)
