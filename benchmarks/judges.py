"""Feature networks ("judges") of different architectures, since each misses some faults."""

from collections.abc import Callable
from functools import partial

import torch
from einops.layers.torch import Rearrange, Reduce
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate
from torchvision.models import resnet18
from torchvision.models.resnet import BasicBlock

from gentools._hub import model_folder
from gentools.data import Dataset, to_channels, to_float
from gentools.evaluation.features import Features, remembered, version_of
from gentools.evaluation.pretrained import IMAGENET_MEAN, IMAGENET_STD
from gentools.models.transformer import Transformer, learned
from gentools.objectives.objective import Batch, Objective
from gentools.training import Training

WIDTH = 64
RECIPE = {"steps": 2000, "batch_size": 64, "optimiser": "muon", "lr": 3e-3, "weight_decay": 0.05}
RESNET = "timm/resnet18.a1_in1k"


def lenet(channels: int, side: int) -> nn.Module:
    """Return a network of wide kernels, max pooling and dense layers, with no normalisation."""
    return nn.Sequential(
        *(nn.Conv2d(channels, 16, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * (side // 4) ** 2, 2 * WIDTH), nn.ReLU()),
        *(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU()),
    )


def resnet(channels: int, side: int) -> nn.Module:
    """Return a network of residual blocks with batch normalisation, and global average pooling."""

    def stage(before: int, after: int, stride: int) -> nn.Module:
        convolution = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())

    return nn.Sequential(
        *(stage(channels, 12, 1), stage(12, 32, 2), stage(32, 32, 2), BasicBlock(32, 32)),
        *(stage(32, WIDTH, 2), BasicBlock(WIDTH, WIDTH), Reduce("b c h w -> b c", "mean")),
    )


class VisionTransformer(nn.Module):
    """A transformer over 16 patches, with no convolution."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        self.patches = Rearrange("b c (h p) (w q) -> b (h w) (c p q)", h=4, w=4)
        self.stem = nn.Linear(channels * side**2 // 16, WIDTH)
        self.position = learned(16, WIDTH)
        self.transformer = Transformer(WIDTH, layers=4)

    def forward(self, x: Tensor) -> Tensor:
        return self.transformer(self.stem(self.patches(x)) + self.position).mean(dim=1)


ARCHITECTURES = {"LeNet": lenet, "ResNet": resnet, "ViT": VisionTransformer}


class Judge(Objective):
    """A classifier of `data`: the network that `build` returns, and a linear layer."""

    def __init__(self, build: Callable[[int, int], nn.Module], data: Dataset) -> None:
        super().__init__()
        channels, side, _ = data.shape
        self.features = build(channels, side)
        self.head = nn.Linear(WIDTH, len(data.classes))

    def forward(self, batch: Batch) -> Tensor:
        return cross_entropy(self.head(self.features(batch["x"])), batch["label"], reduction="none")


def trained_judge(name: str, data: Dataset) -> Features:
    """Return the features of a classifier that is trained on `data`, and then cached.

    The pictures must be square, and their side must be a multiple of 4.
    """
    make = partial(Judge, ARCHITECTURES[name], data)

    def train() -> dict[str, Tensor]:
        training = Training(data, objective=make, device="cpu", precision="fp32", **RECIPE)
        for _ in training:
            pass
        return training.objective.state_dict()

    judge = make().eval().requires_grad_(False)
    weights = remembered(("judge", name, RECIPE, data.fingerprint()), train)
    judge.load_state_dict(weights)
    return Features(
        name=name,
        version=version_of(weights),
        embed=lambda pixels: judge.features(to_float(pixels)),
        classify=judge.head,
        batch_size=250,
    )


def imagenet_judge() -> Features:
    """Return the features of a ResNet-18 trained on ImageNet. Pictures are resized to 96 x 96."""
    weights = load_file(model_folder(RESNET) / "model.safetensors")
    network = resnet18().eval()
    network.load_state_dict(weights)
    network.fc = nn.Identity()
    mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]

    def embed(pixels: Tensor) -> Tensor:
        x = interpolate(to_channels(pixels, 3) / 255, (96, 96), mode="bilinear")
        return network(((x - mean) / std).to(memory_format=torch.channels_last))

    return Features(name=RESNET, version=version_of(weights), embed=embed, batch_size=50)
