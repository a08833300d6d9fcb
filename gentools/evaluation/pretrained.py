"""The feature spaces of published scores. Each needs an extra library and a download."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from gentools._extras import import_extra
from gentools._hub import model_folder
from gentools._places import data_folder
from gentools.data import to_channels
from gentools.data.download import Remote, fetch
from gentools.evaluation.features import Features, version_of

INCEPTION_FILE = "weights-inception-2015-12-05-6726825d.pth"
INCEPTION_URLS = [
    f"https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/{INCEPTION_FILE}"
]
INCEPTION_SHA256 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"

DINOV2 = "facebook/dinov2-small"
DINOV2_SIZE = (224, 224)
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def inception(device: torch.device, weights: Path | None) -> Features:
    """Return the feature space of the Inception network of 2015, which published FIDs use.

    `weights` is a local copy of its file. torchvision's Inception is a different network.
    """
    fidelity = import_extra("torch_fidelity", "scoring with Inception")
    # torch-fidelity unpickles the file, which could run code. So its checksum is verified first.
    if weights is None:
        folder = data_folder() / "inception"
        remote = Remote(folder / INCEPTION_FILE, INCEPTION_URLS, INCEPTION_SHA256)
        weights = fetch([remote], f"Put {INCEPTION_FILE} in {folder}, or give it as the weights.")
    elif not Remote(weights, [], INCEPTION_SHA256).matches(weights):
        raise ValueError(f"{weights} is not {INCEPTION_FILE}: its checksum is wrong")

    with torch.random.fork_rng(devices=[]):  # Building the network uses random numbers.
        network = fidelity.FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], weights)
    last_layer = network.fc.weight.clone()
    network.to(device).eval()
    return Features(
        name="inception",
        version=INCEPTION_SHA256,
        embed=lambda pixels: network(to_channels(pixels, 3).to(device))[0],
        classify=lambda features: features @ last_layer.T,  # The original score has no bias.
    )


def dinov2(device: torch.device, weights: Path | None) -> Features:
    """Return the feature space of DINOv2, a self-supervised vision transformer.

    `weights` is a folder that holds a copy of it. Pictures are resized to 224 x 224, not cropped.
    """
    transformers = import_extra("transformers", "scoring with DINOv2")
    if weights is not None and not (weights / "config.json").is_file():
        raise ValueError(f"{weights} should be a folder that holds a copy of {DINOV2}")
    try:
        folder = weights or model_folder(DINOV2)
        network = transformers.Dinov2Model.from_pretrained(folder, local_files_only=True)
    except OSError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"could not load DINOv2: {reason}\n"
            f"Give a folder that holds a copy of {DINOV2} as the weights."
        ) from error
    version = version_of(network.state_dict())
    network.to(device).eval()
    mean = torch.tensor(IMAGENET_MEAN, device=device).view(3, 1, 1)
    std = torch.tensor(IMAGENET_STD, device=device).view(3, 1, 1)
    # Before torch 2.8, Apple's GPUs cannot resize with antialiasing.
    resizing_device = "cpu" if device.type == "mps" else device

    def embed(pixels: Tensor) -> Tensor:
        x = to_channels(pixels, 3).to(resizing_device) / 255
        x = interpolate(x, DINOV2_SIZE, mode="bicubic", antialias=True).clamp(0, 1).to(device)
        pooled: Tensor = network((x - mean) / std).pooler_output
        return pooled

    return Features(name="dinov2", version=version, embed=embed)
