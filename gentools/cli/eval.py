"""`gentools eval`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gentools.cli.config_file import read_config
from gentools.cli.data import data_from
from gentools.cli.sample import drawing, own_network
from gentools.cli.teamwork import as_team
from gentools.data import Dataset, load_data, to_uint8
from gentools.data.sources import BUILT_IN, DOWNLOADED, SUFFIXES
from gentools.evaluation import Score, score
from gentools.interop.pipelines import INDEX
from gentools.parallel import Team
from gentools.training import load_model

FOR_DATA = {"data", "split", "size", "channels", "crop"}
FOR_SCORE = {"features", "weights", "reference"}


def run(source: str, json: bool = False, device: str = "auto", **flags: Any) -> None:
    with as_team(device) as team:
        result = _score(source, device, team, **flags)
        print(result.to_json() if json else result)


def _score(source: str, device: str, team: Team, config: Path | None = None, **flags: Any) -> Score:
    chosen = (read_config(config) if config else {}) | flags
    about_real = {name: chosen[name] for name in FOR_DATA & chosen.keys()}
    scoring = {name: flags[name] for name in FOR_SCORE & flags.keys()}
    sampling = {name: flags[name] for name in flags.keys() - FOR_DATA - FOR_SCORE}

    samples: Dataset | Iterable[Dataset]
    if _is_model(source):
        model = load_model(source, device=device, network=own_network(config))
        if model.kind != "pictures":
            raise ValueError(f"scores are for pictures, and this model makes {model.kind}")
        shape = model.shape
        about_real.setdefault("channels", shape[0])
        samples = (
            Dataset(to_uint8(images), labels, source, model.class_names)
            for images, labels in drawing(model, sampling.pop("n", 1000), team, **sampling)
        )
    elif sampling:
        flag = next(iter(sampling)).replace("_", "-")
        raise ValueError(f"--{flag} is for drawing from a model, and {source} is already drawn")
    else:
        samples = load_data(source, size=chosen.get("size"), crop=chosen.get("crop", "centre"))
        shape = samples.shape

    if len(shape) == 3 and shape[1] == shape[2]:
        about_real.setdefault("size", shape[1])
    return score(samples, data_from(about_real), device=device, team=team, **scoring)


def _is_model(source: str) -> bool:
    path = Path(source).expanduser()
    if path.exists():
        return (path / "config.json").is_file() or (path / INDEX).is_file()
    return source not in (*DOWNLOADED, *BUILT_IN) and path.suffix.lower() not in SUFFIXES
