"""The flags of `gentools train`. Those for settings are made from the settings' declarations."""

from argparse import ArgumentParser, BooleanOptionalAction
from types import NoneType
from typing import Any

from gentools._options import Declared, declared_by
from gentools.cli.parser import DEVICE_HELP, SOURCE_HELP, user_path
from gentools.cli.reading_flags import add_reading_flags
from gentools.objectives.table import OBJECTIVES
from gentools.training.settings import BUDGETS, RECIPES, TRAINER_SETTINGS, all_settings

MONITORING = ("preview_every", "score_every", "tensorboard")


def add_train_flags(parser: ArgumentParser) -> None:
    """Declare every flag of `gentools train`. A config file may have an entry for each."""
    add = parser.add_argument
    add("--data", metavar="SOURCE", help=f"{SOURCE_HELP} (default: that of --init)")
    add("--out", type=user_path, metavar="RUN", help="the run's folder")
    add("--config", type=user_path, metavar="FILE", help="any of these flags, as YAML; flags win")
    add_reading_flags(parser)
    _add_settings(parser)

    add = parser.add_argument_group("hardware").add_argument
    add("--device", metavar="D", help=DEVICE_HELP)
    add("--precision", metavar="P", help="auto (default), fp32, bf16 or fp16")
    add("--compile", action=BooleanOptionalAction, help="use torch.compile (default: no)")
    add("--burst", type=int, metavar="N", help="steps between reports; for a GPU (default: 1)")

    add = parser.add_argument_group("monitoring").add_argument
    add("--preview-every", type=int, metavar="N", help="steps between previews (default: 500)")
    add("--score-every", type=int, metavar="N", help="steps between scores (default: 0, never)")
    add("--tensorboard", action=BooleanOptionalAction, help="also log to RUN/tensorboard")


def _add_settings(parser: ArgumentParser) -> None:
    of_trainer = parser.add_argument_group("settings")
    budget = of_trainer.add_mutually_exclusive_group()
    of_objectives = parser.add_argument_group("settings of the objectives in brackets")

    for name, declared in all_settings().items():
        keywords = flag_keywords(declared, _default_in_words(declared))
        group = of_trainer
        if name in BUDGETS:
            group = budget
        elif name == "validation":  # on the command line it may also name a split or a source
            keywords |= {"type": str, "metavar": "N|SOURCE"}
        elif name not in TRAINER_SETTINGS:
            owners = [key for key, each in OBJECTIVES.items() if name in declared_by(each)]
            keywords["help"] += f" [{', '.join(owners)}]"
            group = of_objectives
        group.add_argument(flag_for(name), **keywords)


def flag_for(name: str) -> str:
    """The flag for a setting or an option: `batch_size` has `--batch-size`."""
    return "--" + name.replace("_", "-")


def flag_keywords(declared: Declared, default: str | None) -> dict[str, Any]:
    """The keywords for `add_argument`. `default` is added to the help, unless that gives one."""
    text = declared.option.help
    if declared.option.choices:
        text += ": " + ", ".join(declared.option.choices)
    if default is not None and "(default" not in text:
        text += f" (default: {default})"
    keywords: dict[str, Any] = {"help": text.replace("%", "%%")}

    if bool in declared.types:
        return keywords | {"action": BooleanOptionalAction}
    if int in declared.types:
        return keywords | {"type": int, "metavar": "N"}
    if float in declared.types:
        kind = number_or_off if NoneType in declared.types else float
        return keywords | {"type": kind, "metavar": "X"}
    return keywords | {"metavar": "NAME"}


def number_or_off(text: str) -> float | None:
    """A number, or None for "off" and "none"."""
    return None if text.lower() in ("off", "none") else float(text)


def _default_in_words(declared: Declared) -> str | None:
    if any(declared.name in recipe for recipe in RECIPES.values()):
        return "by model"
    if isinstance(declared.default, bool):
        return "yes" if declared.default else "no"
    return None if declared.default is None else str(declared.default)
