"""Feature networks of different builds, since each one is blind to something."""

from collections.abc import Callable
from functools import partial

import torch
from einops.layers.torch import Rearrange, Reduce
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate
from torchvision.models import resnet18
from torchvision.models.resnet import BasicBlock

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
    """Wide kernels, max pooling and dense layers, with no normalisation."""
    return nn.Sequential(
        *(nn.Conv2d(channels, 16, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * (side // 4) ** 2, 2 * WIDTH), nn.ReLU()),
        *(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU()),
    )


def resnet(channels: int, side: int) -> nn.Module:
    """Residual blocks with batch normalisation, and an average over all positions."""

    def stage(before: int, after: int, stride: int) -> nn.Module:
        convolution = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())

    return nn.Sequential(
        *(stage(channels, 12, 1), stage(12, 32, 2), stage(32, 32, 2), BasicBlock(32, 32)),
        *(stage(32, WIDTH, 2), BasicBlock(WIDTH, WIDTH), Reduce("b c h w -> b c", "mean")),
    )


class VisionTransformer(nn.Module):
    """Attention between 16 patches, with no convolution."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        self.patches = Rearrange("b c (h p) (w q) -> b (h w) (c p q)", h=4, w=4)
        self.stem, self.position = nn.Linear(channels * side**2 // 16, WIDTH), learned(16, WIDTH)
        self.transformer = Transformer(WIDTH, layers=4)

    def forward(self, x: Tensor) -> Tensor:
        return self.transformer(self.stem(self.patches(x)) + self.position).mean(dim=1)


BUILDS = {"LeNet": lenet, "ResNet": resnet, "ViT": VisionTransformer}


class Judge(Objective):
    def __init__(self, build: Callable[[int, int], nn.Module], data: Dataset) -> None:
        super().__init__()
        self.features, self.head = build(*data.shape[:2]), nn.Linear(WIDTH, len(data.classes))

    def forward(self, batch: Batch) -> Tensor:
        return cross_entropy(self.head(self.features(batch["x"])), batch["label"], reduction="none")


def trained_judge(name: str, data: Dataset) -> Features:
    """A classifier of `data`, whose pictures are square, with a side that 4 divides."""
    make = partial(Judge, BUILDS[name], data)

    def train() -> dict[str, Tensor]:
        list(training := Training(data, objective=make, device="cpu", precision="fp32", **RECIPE))
        return training.objective.state_dict()

    judge = make().eval().requires_grad_(False)
    judge.load_state_dict(weights := remembered(("judge", name, RECIPE, data.fingerprint()), train))
    return Features(
        name=name,
        version=version_of(weights),
        embed=lambda pixels: judge.features(to_float(pixels)),
        classify=judge.head,
        batch_size=250,
    )


def imagenet_judge() -> Features:
    """A ResNet-18 that others trained, on photographs. It sees pictures at 96 x 96."""
    network, weights = resnet18().eval(), load_file(hf_hub_download(RESNET, "model.safetensors"))
    network.load_state_dict(weights)
    network.fc = nn.Identity()
    mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]

    def embed(pixels: Tensor) -> Tensor:
        x = interpolate(to_channels(pixels, 3) / 255, (96, 96), mode="bilinear")
        return network(((x - mean) / std).to(memory_format=torch.channels_last))

    return Features(name=RESNET, version=version_of(weights), embed=embed, batch_size=50)
