"""Rebuild the bundled `pretrained-autoencoder`. It needs the extra `drawings`.

It mostly sees creatures. Other styles are mixed in, so that it can also draw `clay-creatures`, and
so that it is a good start for tuning on other pictures.
"""

import numpy as np
import torch
from bundling import train_and_bundle
from pack_creatures import render

from gentools.data import Dataset, load_data

STEPS = 24_000
# DiceBear's styles, all CC0. The benchmark's style "sprouts" must stay out of this list.
OTHER_STYLES = {"clay": 1600, "voxel-art": 500, "voxel-bot": 300, "thumbs": 300, "planets": 300}


def main() -> None:
    others = [
        render(style, seed=f"autoencoder {index}")
        for style, count in OTHER_STYLES.items()
        for index in range(count)
    ]
    pictures = torch.cat([load_data("creatures").items, torch.from_numpy(np.stack(others))])
    data = Dataset(pictures, name="creatures and other drawings")
    train_and_bundle("pretrained-autoencoder", data, objective="reconstruction", steps=STEPS)


if __name__ == "__main__":
    main()
