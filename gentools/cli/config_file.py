"""A `--config` file: the flags of `gentools train`, as YAML. Its entries follow from the flags."""

import re
from argparse import Action, ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

import yaml

from gentools._arguments import choose
from gentools.cli.reading_flags import parsed
from gentools.cli.train_flags import add_train_flags, number_or_off
from gentools.cli.user_code import UserCode
from gentools.training.settings import BUDGETS, all_settings, require_known


class Loader(yaml.SafeLoader):
    """A YAML loader that reads `1e-3` as a number, which YAML 1.1 does not."""


Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]*\d\.?[eE][-+]?\d+$"), list("-+.0123456789")
)


def with_config(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags together with the entries of their `config` file, if any. Flags win."""
    flags = dict(flags)
    entries = read_config(flags.pop("config")) if "config" in flags else {}
    if flags.keys() & BUDGETS:  # a budget on the command line replaces either kind in the file
        entries = {name: value for name, value in entries.items() if name not in BUDGETS}
    return entries | flags


def read_config(path: Path) -> dict[str, Any]:
    """The entries of a config file.

    A setting stays text until the trainer parses it by its declared type. YAML's own rules would
    read the seed `010` as 8, and the folder `no` as False.
    """
    try:
        document = yaml.compose(path.read_bytes(), Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {_one_line(error)}") from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to be read") from None
    if document is None:
        return {}
    if not isinstance(document, yaml.MappingNode):
        raise ValueError(f"{path} should have one `name: value` on each line")

    flags, entries = _flags_by_name(), {}
    for key, node in document.value:
        name = str(key.value).replace("-", "_")
        try:
            if name in entries:
                raise ValueError(f"{name} is set twice")
            require_known(name, flags)
            entries[name] = _value(flags[name], node, path)
        except (ValueError, RecursionError, yaml.YAMLError) as error:
            line = key.start_mark.line + 1
            raise ValueError(f"{path}, line {line}: {_one_line(error)}") from None

    # For some settings an empty value means "off". For any other flag it means "not given".
    settings = all_settings()
    return {name: value for name, value in entries.items() if value is not None or name in settings}


def _flags_by_name() -> dict[str, Action]:
    parser = ArgumentParser(add_help=False)
    add_train_flags(parser)
    return {action.dest: action for action in parser._actions if action.dest != "config"}


def _value(flag: Action, node: yaml.Node, path: Path) -> object:
    """The value of one entry, in the form that its flag would give."""
    name, setting = flag.dest, all_settings().get(flag.dest)
    may_be_code = name in ("data", "validation") or (setting and setting.option.may_be_code)
    if may_be_code and isinstance(node, yaml.MappingNode):
        return UserCode.described_by(Loader("").construct_document(node), beside=path)
    takes_several = flag.nargs or name in ("ignore", "keep")
    if takes_several and isinstance(node, yaml.SequenceNode):
        return [str(each.value) for each in node.value]
    if not isinstance(node, yaml.ScalarNode):
        raise ValueError("expected `name: value`, with a single value")
    if node.tag.endswith(":null"):
        return None

    text = str(node.value)
    if flag.type is number_or_off:
        return number_or_off(text)
    if setting:
        return text
    if isinstance(flag, BooleanOptionalAction):
        return choose(f"value of {name}", text.lower(), Loader.bool_values)
    if flag.type is int:
        if not text.isdecimal():
            raise ValueError(f"{name} must be a whole number, not {text!r}")
        return int(text)
    parsed({name: text})  # it is parsed later too, but an error now can name its line
    return text


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
