"""Rebuild the bundled `pretrained-creatures`: `latent-medium` on the bundled autoencoder.

It first learns from captions like those of `creatures`. Then it is fine-tuned on careless ones,
because people leave words out and change their order, and the first model then draws nothing.
"""

import random
from pathlib import Path

from bundling import train, train_and_bundle

from gentools.data.creatures import PARTS, Creatures, random_creatures, wordings

STEPS, FINE_TUNING_STEPS = 34_000, 4500
# With only the 8,000 pictures of `creatures`, so long a run would learn them by heart.
PICTURES, FINE_TUNING_PICTURES = 80_000, 40_000

# What people call a creature that has one of these options, as in "a sleepy creature".
ADJECTIVES = {
    "top": {"horns": "horned", "spikes": "spiky"},
    "eyes": {
        "mono": "one-eyed",
        "trio": "three-eyed",
        "four": "four-eyed",
        "inward": "cross-eyed",
        "happy": "happy",
        "closedLine": "sleeping",
        "wink": "winking",
        "sleepy": "sleepy",
        "angry": "angry",
    },
    "mouth": {
        "smile": "smiling",
        "grin": "laughing",
        "laugh": "grinning",
        "frown": "sad",
        "open": "surprised",
    },
}


def careless(caption: str, parts: list[int], generator: random.Random) -> str:
    """The caption as it is, or another true one that is written less carefully."""
    options = dict(zip(PARTS, parts, strict=True))
    words, chance = caption.split(), generator.random()
    if chance < 0.4:
        return caption
    if chance < 0.55:  # Some words are missing.
        return " ".join(word for word in words if generator.random() > 0.3) or caption
    if chance < 0.65:  # A few words are left, in any order.
        return " ".join(generator.sample(words, generator.randint(1, min(len(words), 5))))

    # Adjectives, perhaps a noun, and perhaps a list of features.
    adjectives = [names.get(list(PARTS[part])[options[part]]) for part, names in ADJECTIVES.items()]
    said = {part: generator.choice(wordings(part, option)) for part, option in options.items()}
    before = [word for word in (*adjectives, said["colour"]) if word and generator.random() < 0.7]
    if generator.random() < 0.3:
        before.append(said["body"])
    generator.shuffle(before)
    noun = generator.choice(["creature", "monster", "alien", "", ""])
    features = [said["top"], said["eyes"], said["mouth"], f"{said['background']} background"]
    after = generator.sample(features, generator.choice([0, 0, 1, 2, 3]))
    return " ".join([*before, noun, *after]).strip() or caption


def main() -> None:
    first = Path("runs/creatures-first-stage")
    train(first, random_creatures(PICTURES).as_dataset(), model="latent-medium", steps=STEPS)

    parts, named, captions = random_creatures(FINE_TUNING_PICTURES, seed=1)
    generator = random.Random(0)
    captions = [careless(*each, generator) for each in zip(captions, parts.tolist(), strict=True)]
    data = Creatures(parts, named, captions).as_dataset()
    settings = {"init": first, "steps": FINE_TUNING_STEPS, "lr": 2e-3, "time_shift": 1.0}
    train_and_bundle("pretrained-creatures", data, **settings)


if __name__ == "__main__":
    main()
