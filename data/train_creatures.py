"""Rebuild the bundled `pretrained-creatures`: `latent-medium` on the bundled autoencoder."""

from bundling import train_and_bundle

from gentools.data.creatures import random_creatures

STEPS = 34_000
# With only the 8,000 pictures of `creatures`, so long a run would learn them by heart.
PICTURES = 80_000


def main() -> None:
    data = random_creatures(PICTURES).as_dataset()
    train_and_bundle("pretrained-creatures", data, model="latent-medium", steps=STEPS)


if __name__ == "__main__":
    main()
