"""A second captioned set of drawings, which the bundled autoencoder has never seen.

It is DiceBear's style "Sprouts" (CC0): plants in pots that have faces, in DiceBear's own colours.
Like a creature, a sprout has six parts, and its caption names two to six of them.
"""

import io
import json
import random
from importlib.resources import files

import numpy as np
import resvg_py
import torch
from dicebear import Avatar, Style
from PIL import Image
from torch import Tensor

from gentools.data.creatures import Creatures, is_held_out

DEFINITION = json.loads(files("dicebear_styles").joinpath("sprouts.json").read_text("utf-8"))
STYLE = Style(DEFINITION)
FIXED = {
    "plantColor": "#4ade80",
    "bloomColor": "#fda4af",
    "patternProbability": 0,
    "cheeksProbability": 0,
}

BACKGROUND_WORDS = "azure blue indigo violet magenta pink red orange brown green teal black"
POT_WORDS = "blue indigo violet pink rose red orange yellow lime green teal white"


def _colours(name: str, words: str) -> dict[str, str]:
    return dict(zip(DEFINITION["colors"][name]["values"], words.split(), strict=True))


def _variants(name: str) -> dict[str, str]:
    return {variant: variant.lower() for variant in DEFINITION["components"][name]["variants"]}


# For each of DiceBear's options, its values and the word for each.
PARTS = {
    "backgroundColor": _colours("background", BACKGROUND_WORDS),
    "potColor": _colours("pot", POT_WORDS),
    "potVariant": _variants("pot"),
    "plantVariant": _variants("plant"),
    "eyesVariant": _variants("eyes"),
    "mouthVariant": _variants("mouth"),
}
PHRASES = ("a {} background", "{} paint", "a {} pot", "a {} plant", "{} eyes", "a {} mouth")
POT, PLANT = 2, 3  # Some pairs of these two parts are held out.


def draw(parts: Tensor) -> Tensor:
    """Draw the sprouts that have these parts: (n, 6) -> uint8 (n, 3, 64, 64)."""
    pictures = []
    for row in parts.tolist():
        options = {name: list(PARTS[name])[k] for name, k in zip(PARTS, row, strict=True)}
        svg = Avatar(STYLE, FIXED | options).to_string()
        png = resvg_py.svg_to_bytes(svg_string=svg, width=64, height=64)
        pictures.append(np.asarray(Image.open(io.BytesIO(bytes(png))).convert("RGB")))
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2).contiguous()


def random_sprouts(n: int, *, held_out: bool = False, seed: int = 0) -> Creatures:
    """As `random_creatures` does. Held-out captions name the pot, the plant and two other parts."""
    generator = random.Random(2 * seed + held_out)
    words = [list(options.values()) for options in PARTS.values()]
    columns = range(len(PARTS))
    all_parts, all_named, captions = [], [], []
    while len(captions) < n:
        parts = [generator.randrange(len(options)) for options in words]
        if is_held_out(parts[POT], parts[PLANT]) != held_out:
            continue
        if held_out:
            others = [column for column in columns if column not in (POT, PLANT)]
            named = [POT, PLANT, *generator.sample(others, 2)]
            generator.shuffle(named)
        else:
            named = generator.sample(columns, generator.randint(2, 6))
        phrases = [PHRASES[column].format(words[column][parts[column]]) for column in named]
        all_parts.append(parts)
        all_named.append([column in named for column in columns])
        captions.append(f"a sprout with {', '.join(phrases[:-1])} and {phrases[-1]}")
    return Creatures(torch.tensor(all_parts), torch.tensor(all_named), captions)
