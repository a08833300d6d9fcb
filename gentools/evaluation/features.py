"""A feature space: the hidden layer of some network, in which pictures are compared."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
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
    """`embed` takes uint8 pictures on the CPU, and `classify` takes what it returns."""

    name: str
    version: str  # changes whenever the weights do
    embed: Callable[[Tensor], Tensor]
    classify: Callable[[Tensor], Tensor] | None = None  # gives logits
    classes: tuple[int, ...] = ()  # the data's label for each logit, if it reads the data's labels
    batch_size: int = 32

    @torch.no_grad()
    def of(self, parts: Iterable[Tensor], total: int | None = None, team: Team = ALONE) -> Tensor:
        """The features of every picture in `parts`. The pictures themselves are not kept."""

        def embed(batch: Tensor, share: range) -> Tensor:
            return self.embed(batch[share.start : share.stop]).float().cpu()

        found, size = [], self.batch_size * team.world_size
        hidden = None if team.is_main else True
        with tqdm(desc=self.name, total=total, delay=2, disable=hidden, leave=False) as bar:
            for batch in (batch for part in parts for batch in part.split(size)):
                found.append(team.sharded(partial(embed, batch), len(batch)))
                bar.update(len(batch))
        return torch.cat(found) if found else torch.empty(0)


def remembered(
    key: object, compute: Callable[[], dict[str, Tensor]], team: Team = ALONE
) -> dict[str, Tensor]:
    """Tensors that are computed once, and kept on disk under everything that they depend on."""
    path = cache_folder() / "features" / f"{digest(FORMAT, key)}.safetensors"

    def read() -> dict[str, Tensor]:
        with suppress(FileNotFoundError, safetensors.SafetensorError):
            return safetensors.torch.load(path.read_bytes())
        return {}

    if tensors := team.on_main(read):
        return tensors
    with ExitStack() as held:

        def read_once_locked() -> dict[str, Tensor]:  # another job may be computing them now
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_name(f".{path.stem}.lock")))
            return read()

        if not (tensors := team.on_main(read_once_locked)):
            tensors = {name: tensor.cpu().contiguous() for name, tensor in compute().items()}
            team.on_main(lambda: atomic_write(path, safetensors.torch.save(tensors)))
    return tensors


def version_of(weights: dict[str, Tensor]) -> str:
    return hashlib.sha256(safetensors.torch.save(weights)).hexdigest()
