"""A small convolutional classifier, whose last hidden layer doubles as a feature space."""

from torch import Tensor, nn


class Classifier(nn.Module):
    """Reads pictures in [-1, 1]. `features(x)` is (batch, 64), and calling it gives logits."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()

        def layer(before: int, after: int, stride: int) -> nn.Module:
            convolution = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
            return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())

        self.features = nn.Sequential(
            layer(channels, 16, stride=1),
            layer(16, 32, stride=2),
            layer(32, 32, stride=1),
            layer(32, 64, stride=2),
            layer(64, 64, stride=2),
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(64 * 4 * 4, 64),
            nn.ReLU(),
        )
        self.head = nn.Linear(64, classes)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(x))
        return logits
