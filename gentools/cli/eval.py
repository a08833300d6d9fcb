"""`gentools eval`."""

from argparse import ArgumentParser
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from gentools.cli.config_file import read_config
from gentools.cli.data import data_from
from gentools.cli.parser import RUN_HELP, SOURCE_HELP, user_path
from gentools.cli.reading_flags import READING, add_reading_flags, parsed
from gentools.cli.sample import drawing, model_and_options
from gentools.cli.sampling_flags import add_sampling_flags
from gentools.cli.teamwork import as_team
from gentools.data import Dataset, load_data, to_uint8
from gentools.data.lines import lines_of
from gentools.data.sources import BUILT_IN, DOWNLOADED, SUFFIXES
from gentools.data.subsets import shuffled_rows
from gentools.evaluation import Score, score
from gentools.evaluation.likelihood import bits_per_dimension
from gentools.evaluation.sequences import LineScore, score_lines
from gentools.interop.pipelines import INDEX
from gentools.parallel import Team
from gentools.runs.folder import Run
from gentools.training import Model
from gentools.training.loading import is_pipeline, locate
from gentools.training.setup.config import RunConfig

SAMPLES = 1000
FOR_DATA = {"data", *READING}
FOR_SCORE = {"features", "weights", "reference"}
ALREADY_DRAWN = "is for drawing from a model, and {} is already drawn"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SAMPLES", help=f"{RUN_HELP}; or pictures, as any SOURCE")
    add("--data", metavar="SOURCE", help=f"the real pictures, or other SAMPLES: {SOURCE_HELP}")
    add(
        "--features",
        metavar="NAME",
        help="auto (default), digit-classifier, classifier, dinov2 or inception",
    )
    add("--weights", type=user_path, metavar="PATH", help="a local copy of dinov2 or inception")
    add("--reference", type=int, metavar="N", help="use N of the real pictures (default: all)")
    add("--json", action="store_true", help="print the scores as JSON")
    add_reading_flags(parser)
    add_sampling_flags(parser, default_n=1000)


def run(
    source: str, json: bool = False, device: str = "auto", config: Path | None = None, **flags: Any
) -> None:
    with as_team(device) as team:
        configured = read_config(config) if config else {}
        flags = {name: configured[name] for name in FOR_DATA & configured.keys()} | flags
        of_text = str(flags.get("data")).lower().endswith(".txt")
        result = (_score_text if of_text else _score)(source, device, team, config, **flags)
        print(result.to_json() if json else result)


def _score(source: str, device: str, team: Team, config: Path | None, **flags: Any) -> Score:
    about_real = {name: flags[name] for name in FOR_DATA & flags.keys()}
    scoring = {name: flags[name] for name in FOR_SCORE & flags.keys()}
    sampling = {name: flags[name] for name in flags.keys() - FOR_DATA - FOR_SCORE}

    rival = about_real.get("data")
    rival = rival if isinstance(rival, str) and _is_run(rival) else None

    samples: Dataset | Iterable[Dataset]
    model = None
    if _is_model(source):
        model, options = _picture_model(source, device, config, sampling)
        shape = model.shape
        about_real.setdefault("channels", shape[0] if shape[0] in (1, 3) else None)
        if Run(source).config.is_file() and not is_pipeline(source):
            about_real.setdefault("crop", RunConfig.read(Run(source)).crop)
    else:
        _refuse(() if rival else sampling, ALREADY_DRAWN.format(source))
        samples = load_data(
            source, **parsed({name: flags[name] for name in {"size", "crop"} & {*flags}})
        )
        shape = samples.shape

    if rival:  # with other noise, or a model would look closer to itself than it is
        other = sampling | {"seed": sampling.get("seed", 0) + 1}
        theirs, other = _picture_model(rival, device, config, other)
        parts = [*_drawn(theirs, rival, team, **other)]
        labels = [part.labels for part in parts if part.labels is not None]
        items = torch.cat([part.items for part in parts])
        about_real["data"] = replace(
            parts[0], items=items, labels=torch.cat(labels) if labels else None
        )
    if len(shape) == 3:
        about_real.setdefault("size", f"{shape[1]}x{shape[2]}")
    real = data_from(about_real)
    if model:
        samples = _drawn(model, source, team, **_prompts_from(real, model, options) | options)
    result = score(samples, real, device=device, team=team, **scoring)
    return replace(result, bits_per_dimension=bits_per_dimension(model, real)) if model else result


def _score_text(
    source: str, device: str, team: Team, config: Path | None, **flags: Any
) -> LineScore:
    _refuse(FOR_SCORE & flags.keys(), "is for scoring pictures, and the data is text")
    real = lines_of(data_from(flags))
    if not _is_model(source):
        _refuse(flags, ALREADY_DRAWN.format(source))
        return score_lines(lines_of(load_data(source)), real)
    model, options = model_and_options(source, device, config, {"n": SAMPLES} | flags)
    batches = drawing(model, team=team, **options)
    return score_lines([line for items, _ in batches for line in model.spell(items)], real)


def _refuse(flags: Collection[str], reason: str) -> None:
    if flags:
        raise ValueError(f"--{min(flags).replace('_', '-')} {reason}")


def _picture_model(
    source: str, device: str, config: Path | None, flags: dict[str, Any]
) -> tuple[Model, dict[str, Any]]:
    model, options = model_and_options(source, device, config, flags)
    if model.kind != "pictures":
        advice = "; to compare it with text, give --data FILE.txt" * bool(model.alphabet)
        raise ValueError(f"scores are for pictures, and this model makes {model.kind}{advice}")
    return model, options


def _prompts_from(real: Dataset, model: Model, options: dict[str, Any]) -> dict[str, Any]:
    """A model that reads is asked for real captions, as one with classes is for real classes."""
    if not (model.tokeniser and real.captions):
        return {}
    rows = shuffled_rows(real, seed=0)[: options.get("n", SAMPLES)]
    return {"prompt": model.tokeniser.rows([real.captions[row] for row in rows])}


def _drawn(
    model: Model, name: str, team: Team, n: int = SAMPLES, **options: Any
) -> Iterator[Dataset]:
    for images, labels in drawing(model, n, team, **options):
        yield Dataset(to_uint8(images), labels, name, model.class_names)


def _is_run(source: str) -> bool:
    """A model that is on this machine, so that a mistyped data set is never sought on the hub."""
    return any((locate(source) / name).is_file() for name in ("config.json", INDEX))


def _is_model(source: str) -> bool:
    path = Path(source).expanduser()
    if path.exists():
        return _is_run(source)
    return source not in (*DOWNLOADED, *BUILT_IN) and path.suffix.lower() not in SUFFIXES
