"""How close each sample comes to a real picture, pixel by pixel. A copy is at distance 0."""

import torch
from torch import Tensor

from gentools.data import Dataset, to_float, to_uint8


def nearest_real(
    images: Tensor, real: Dataset, *, excluding: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """For each picture, the distance to the nearest in `real`, and that one's index.

    The distance is the root-mean-square difference in grey levels, from 0 to 255. `excluding`
    gives one index per picture that it may not match, so that real ones do not find themselves.
    """
    if real.kind != "pictures" or images.shape[1:] != real.shape:
        raise ValueError(f"pictures of shape {tuple(images.shape[1:])} cannot be sought in {real}")
    pixels = to_uint8(images)
    flat = to_float(pixels).flatten(1)
    best, index = torch.full((len(flat),), torch.inf), torch.zeros(len(flat), dtype=torch.long)
    start = 0
    for part in (rows for run in real.parts() for rows in run.split(4096)):
        distances = torch.cdist(flat, to_float(part).flatten(1))
        if excluding is not None:
            distances[excluding[:, None] == torch.arange(start, start + len(part))] = torch.inf
        closest, where = distances.min(dim=1)
        index = torch.where(closest < best, start + where, index)
        best = torch.minimum(closest, best)
        start += len(part)

    # cdist trades accuracy near 0 for speed, so the winners are measured again.
    difference = pixels.float() - real.items[index].float()
    return difference.flatten(1).square().mean(dim=1).sqrt(), index
