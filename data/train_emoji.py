"""Rebuild the bundled `pretrained-emoji`: `dit-medium`."""

import torch
from bundling import train_and_bundle

from gentools.course import emoji_split
from gentools.data.subsets import copy_rows

STEPS = 17_000


def main() -> None:
    data, _ = emoji_split()
    # Half of the set is the same few figures in five skin tones, so the rest are shown more often.
    shown = torch.tensor([1 if "skin tone" in each else 3 for each in data.captions])
    data = copy_rows(data, torch.repeat_interleave(shown), "emoji")
    train_and_bundle("pretrained-emoji", data, model="dit-medium", steps=STEPS)


if __name__ == "__main__":
    main()
