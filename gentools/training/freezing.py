"""Hold parts of a network still while the rest is fine-tuned."""

from fnmatch import fnmatchcase

from torch import nn


def freeze(network: nn.Module, *parts: str) -> None:
    """Stop training the parts with these names, such as "down" or "*.norm", or else all."""
    for parameter in _parameters(network, parts):
        parameter.requires_grad_(False)


def unfreeze(network: nn.Module, *parts: str) -> None:
    """Train the parts with these names again, or else all."""
    for parameter in _parameters(network, parts):
        parameter.requires_grad_(True)


def frozen_names(network: nn.Module) -> list[str]:
    return [name for name, parameter in network.named_parameters() if not parameter.requires_grad]


def _parameters(network: nn.Module, parts: tuple[str, ...]) -> list[nn.Parameter]:
    named, found = dict(network.named_parameters()), []
    for part in parts or ("*",):
        inside = [named[name] for name in named if fnmatchcase(f"{name}.", f"{part}.*")]
        if not inside:
            known = ", ".join(dict.fromkeys(name.split(".")[0] for name in named))
            raise ValueError(f"the network has no part {part!r}; its parts are {known}")
        found += inside
    return found
