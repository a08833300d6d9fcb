"""Rebuild the bundled digit classifier from MNIST's first 55,000 training digits.

Every score is measured in this network's features, so new weights change every score.
"""

import torch
from safetensors.torch import save_file
from torch.nn.functional import cross_entropy, pad

from gentools._places import ASSETS
from gentools.data import load_data
from gentools.models.classifier import Classifier

TRAIN, EPOCHS, BATCH = 55_000, 5, 125


def shifted(images: torch.Tensor) -> torch.Tensor:
    """Move a batch by up to two pixels each way."""
    top, left = torch.randint(5, (2,)).tolist()
    return pad(images, (2, 2, 2, 2), value=-1)[:, :, top : top + 28, left : left + 28]


def main() -> None:
    torch.manual_seed(0)
    digits = load_data("mnist")
    classifier = Classifier(channels=1, classes=10)
    optimiser = torch.optim.AdamW(classifier.parameters(), weight_decay=0.05)
    rate = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, EPOCHS * TRAIN // BATCH)

    for _ in range(EPOCHS):
        for indices in torch.randperm(TRAIN).split(BATCH):
            images, labels = digits[indices]
            optimiser.zero_grad()
            cross_entropy(classifier(shifted(images)), labels).backward()
            optimiser.step()
            rate.step()

    images, labels = digits[TRAIN:]
    with torch.no_grad():
        accuracy = (classifier.eval()(images).argmax(1) == labels).float().mean()
    print(f"{accuracy:.2%} of the {len(labels):,} held-out digits are read correctly")
    save_file(classifier.state_dict(), ASSETS / "digit-classifier.safetensors")


if __name__ == "__main__":
    main()
