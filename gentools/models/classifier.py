"""A small convolutional classifier, whose last hidden layer gives features for scores."""

from torch import Tensor, nn


class Classifier(nn.Module):
    """Maps images in [-1, 1], of any size, to logits with the shape (batch, classes).

    `features(x)` returns the last hidden layer, with the shape (batch, 64).
    """

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, stride: int) -> nn.Module:
            convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
            return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

        self.features = nn.Sequential(
            layer(channels, 16, stride=1),
            layer(16, 32, stride=2),
            layer(32, 32, stride=1),
            layer(32, 64, stride=2),
            layer(64, 64, stride=2),
            nn.AdaptiveAvgPool2d(4),  # (batch, 64, 4, 4)
            nn.Flatten(),
            nn.Linear(64 * 4 * 4, 64),
            nn.ReLU(),
        )
        self.head = nn.Linear(64, classes)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(x))
        return logits
