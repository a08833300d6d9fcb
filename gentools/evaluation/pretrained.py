"""The feature spaces of published scores. Each needs an extra library, and a download."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from gentools._extras import import_extra
from gentools._places import data_folder, prepared_model
from gentools.data import to_channels
from gentools.data.download import Remote, fetch
from gentools.evaluation.features import Features, version_of

INCEPTION_FILE = "weights-inception-2015-12-05-6726825d.pth"
INCEPTION_URLS = [
    f"https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/{INCEPTION_FILE}"
]
INCEPTION_SHA256 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"

DINOV2 = "facebook/dinov2-small"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def inception(device: torch.device, weights: Path | None) -> Features:
    """The 2015 network of every published FID. torchvision's Inception is another network."""
    fidelity = import_extra("torch_fidelity", "scoring with Inception")
    # torch-fidelity unpickles the file, so it must first prove to be the known one.
    if weights is None:
        folder = data_folder() / "inception"
        remote = Remote(folder / INCEPTION_FILE, INCEPTION_URLS, INCEPTION_SHA256)
        weights = fetch([remote], f"Put {INCEPTION_FILE} in {folder}, or give it as the weights.")
    elif not Remote(weights, [], INCEPTION_SHA256).matches(weights):
        raise ValueError(f"{weights} is not {INCEPTION_FILE}: its checksum is wrong")

    with torch.random.fork_rng(devices=[]):
        network = fidelity.FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], weights)
    last_layer = network.fc.weight.clone()
    network.to(device).eval()
    return Features(
        name="inception",
        version=INCEPTION_SHA256,
        embed=lambda pixels: network(to_channels(pixels, 3).to(device))[0],
        classify=lambda features: features @ last_layer.T,  # the original score drops the bias
    )


def dinov2(device: torch.device, weights: Path | None) -> Features:
    """A self-supervised transformer. It sees the whole picture, resized to 224 x 224."""
    transformers = import_extra("transformers", "scoring with DINOv2")
    if weights is None and prepared_model(DINOV2).is_dir():
        weights = prepared_model(DINOV2)
    if weights is not None and not (weights / "config.json").is_file():
        raise ValueError(f"{weights} should be a folder that holds a copy of {DINOV2}")
    try:
        network = transformers.Dinov2Model.from_pretrained(weights or DINOV2)
    except OSError as error:
        raise ValueError(
            f"could not load {weights or DINOV2}: {str(error).splitlines()[0]}\n"
            "Give a folder that holds a copy of it as the weights."
        ) from error
    version = version_of(network.state_dict())
    network.to(device).eval()
    mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=device)[..., None, None]
    resizer = "cpu" if device.type == "mps" else device  # which has no antialias before torch 2.8

    def embed(pixels: Tensor) -> Tensor:
        x = to_channels(pixels, 3).to(resizer) / 255
        x = interpolate(x, (224, 224), mode="bicubic", antialias=True).clamp(0, 1).to(device)
        pooled: Tensor = network((x - mean) / std).pooler_output
        return pooled

    return Features(name="dinov2", version=version, embed=embed)
