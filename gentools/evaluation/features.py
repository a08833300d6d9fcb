"""Feature spaces, and a cache on disk for features and for the networks that compute them."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import safetensors.torch
import torch
from filelock import FileLock
from torch import Tensor
from tqdm import tqdm

from gentools._files import atomic_write
from gentools._places import cache_folder
from gentools.data.cache import digest
from gentools.parallel.team import ALONE, Team

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Features:
    """A feature space: the hidden layer of a network, in which pictures are compared."""

    name: str
    version: str  # A hash of the network's weights.
    embed: Callable[[Tensor], Tensor]  # From uint8 pictures on the CPU to their features.
    classify: Callable[[Tensor], Tensor] | None = None  # From features to logits.
    classes: tuple[int, ...] = ()  # The real set's label for each logit, if it has its classes.
    batch_size: int = 32

    @torch.no_grad()
    def of(self, parts: Iterable[Tensor], total: int | None = None, team: Team = ALONE) -> Tensor:
        """Return the features of all the pictures in `parts`, with shape (n, features).

        The pictures are not kept, so they need not fit in memory. `total` is their number, for
        the progress bar. With a `team`, each process computes a part, and all get the result.
        """

        def embed_rows(batch: Tensor, rows: range) -> Tensor:
            return self.embed(batch[rows.start : rows.stop]).float().cpu()

        features = []
        disable = None if team.is_main else True  # With None, tqdm shows only in a terminal.
        with tqdm(desc=self.name, total=total, delay=2, disable=disable, leave=False) as bar:
            for part in parts:
                for batch in part.split(self.batch_size * team.world_size):
                    features.append(team.sharded(partial(embed_rows, batch), len(batch)))
                    bar.update(len(batch))
        return torch.cat(features) if features else torch.empty(0)


def remembered(
    key: object, compute: Callable[[], dict[str, Tensor]], team: Team = ALONE
) -> dict[str, Tensor]:
    """Return the tensors that `compute` gives, from the cache on disk if they are there.

    `key` must hold everything that the tensors depend on. A damaged file is computed again. If
    two jobs ask at the same time, one computes and the other waits.
    """
    path = cache_folder() / "features" / f"{digest(FORMAT, key)}.safetensors"

    def read() -> dict[str, Tensor]:
        try:
            return safetensors.torch.load(path.read_bytes())
        except (FileNotFoundError, safetensors.SafetensorError):
            return {}

    tensors = team.on_main(read)
    if tensors:
        return tensors

    with ExitStack() as locks:

        def lock_and_read() -> dict[str, Tensor]:
            path.parent.mkdir(parents=True, exist_ok=True)
            locks.enter_context(FileLock(path.with_name(f".{path.stem}.lock")))
            return read()  # Another job may have written the file while this one waited.

        tensors = team.on_main(lock_and_read)
        if not tensors:
            tensors = {name: tensor.cpu().contiguous() for name, tensor in compute().items()}
            team.on_main(lambda: atomic_write(path, safetensors.torch.save(tensors)))
    return tensors


def version_of(weights: dict[str, Tensor]) -> str:
    """Return a hash of a network's weights."""
    return hashlib.sha256(safetensors.torch.save(weights)).hexdigest()
