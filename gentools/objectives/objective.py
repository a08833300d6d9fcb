"""The base class of all objectives, and the arguments that several of them share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from pydantic import Field
from torch import Tensor, nn

from gentools._options import Option, Requirement
from gentools.data.dataset import Dataset, Kind
from gentools.diffusion.conditions import drop_at_random
from gentools.objectives.sampling import Sampling

Batch = dict[str, Any]
Noise = Callable[[Tensor], Tensor]  # a function like torch.randn_like
Recipe = dict[str, Any]  # the settings that a run gets unless the user chooses others

LabelDropout = Annotated[
    float,
    Field(ge=0, lt=1),
    Option(
        "the probability that an item's conditions are dropped; guidance needs more than 0",
        needs=Requirement(
            "labels or other conditions",
            lambda settings: settings.conditional or settings.control or not settings.label_dropout,
        ),
    ),
]


@dataclass(frozen=True)
class Request:
    """What a user asks of a new run. An objective works out its defaults from this.

    The base is the trained model that the run starts from, which the user names as `init`. The
    three fields about it are empty if there is none, or if it is only a file of weights.

    If the run has an autoencoder, `data` is of the kind "latents" and has their shape.
    """

    data: Dataset
    chosen: Mapping[str, Any]  # the settings that the user gave
    base_settings: Mapping[str, Any] = field(default_factory=dict)
    base_shape: tuple[int, ...] | None = None
    base_sampling: Sampling | None = None
    autoencoder_settings: Mapping[str, Any] = field(default_factory=dict)  # empty if it has none


class Objective(nn.Module):
    """A module that turns a batch into one loss for each item.

    Subclass it, give it your networks, and write `forward`. A batch is a dictionary: the items
    are `batch["x"]`, any classes are `batch["label"]`, and each other condition has its own name.

    To generate too, add a method `sample(self, n)` that returns `n` items, or yields `State`s on
    the way to them. It is also given each of these arguments that is in its signature:

    - `shape`, the shape of one item,
    - `label`, or any other condition by its name, or all of them together as `condition`,
    - `noise`, a function like `torch.randn_like` with a random stream for each sample,
    - `seed` and `first_index`, the index of the batch's first sample, to make such noise itself,
    - `device`; without it, new tensors are put on the model's device automatically,
    - `defaults`, which is what `default_sampling` returned when the run began.

    Everything below `forward` is optional. It lets an objective set up its own runs.
    """

    def draw(self, batch: Batch) -> Batch:
        """Return the batch with every random number that `forward` needs, one row for each item.

        This method sees the whole batch, and `forward` may see only a part of it. So an item gets
        the same noise however the batch is split between processes or accumulation passes.
        """
        return batch

    def forward(self, batch: Batch) -> Tensor | Mapping[str, Tensor]:
        """Return one loss for each item, shape (n,).

        It may also return several such losses by name. They are summed, and each is logged.
        """
        raise NotImplementedError("an objective needs a forward(self, batch)")

    # The kinds of data that it accepts, each with the network that it uses by default.
    default_models: ClassVar[Mapping[Kind, str]] = {
        "pictures": "quick-small",
        "signals": "unet-small",
        "latents": "unet-small",
        "points": "mlp",
        "sequences": "sequence-small",
    }
    # The default network for data with captions, or None if it cannot use captions.
    caption_model: ClassVar[str | None] = "dit-small"
    # The default network for an autoencoder's latents. With None, pixels are the default.
    latent_model: ClassVar[str | None] = None
    # Tuned settings for the networks that were made for this objective.
    recipes: ClassVar[Mapping[str, Recipe]] = {}
    # Whether data that is far from zero mean and unit variance is standardised by default.
    standardises: ClassVar[bool] = False
    # Whether it keeps a frozen copy of the base, whose outputs must not change their meaning.
    freezes_base: ClassVar[bool] = False
    # A sentence that is added to the error if the first call of `forward` fails.
    advice: ClassVar[str] = ""

    @classmethod
    def adjust_recipe(cls, recipe: Recipe, request: Request) -> Recipe:
        """Return the network's recipe, adapted to this request. The user's choices still win."""
        return recipe

    @classmethod
    def check(cls, settings: Mapping[str, Any], request: Request) -> None:
        """Raise a `ValueError` if a new run cannot work with these settings and this data."""

    @classmethod
    def default_sampling(cls, settings: Mapping[str, Any], request: Request) -> Sampling | None:
        """The defaults that a new run stores, and later passes to `sample` as `defaults`."""
        return None


def drop_labels(batch: Batch, rate: float) -> Batch:
    """Drop labels at random. This is for objectives that take no condition but the label."""
    conditions = {name: rows for name, rows in batch.items() if name != "x"}
    others = conditions.keys() - {"label"}
    if others:
        raise ValueError(f"this objective takes labels, but not the condition {min(others)!r}")
    return batch | drop_at_random(conditions, len(batch["x"]), rate)
