"""Settings from a YAML file."""

from pathlib import Path

import yaml

from gentools.training.settings import require_setting


def read_settings(path: Path) -> dict[str, str | None]:
    """Each value stays text until `Settings` parses it, since YAML misreads `1e-3` and `010`."""
    try:
        document = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if document is None:
        return {}
    if not isinstance(document, yaml.MappingNode):
        raise ValueError(f"{path} should have one `name: value` on each line")

    settings = {}
    for key, value in document.value:
        place = f"{path}, line {key.start_mark.line + 1}"
        if not (isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.ScalarNode)):
            raise ValueError(f"{place}: expected `name: value`, with a single value")
        if key.value in settings:
            raise ValueError(f"{place}: {key.value} is set twice")
        require_setting(key.value)
        settings[key.value] = None if value.tag.endswith(":null") else value.value
    return settings
