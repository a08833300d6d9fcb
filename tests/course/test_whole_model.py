"""The answers of labs 01 to 07, joined, are a diffusion model. Only the data is the package's."""

import copy
import itertools
import pathlib

import nbformat
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader

from gentools._places import NOTEBOOKS
from gentools.evaluation import digit_features, read_digits
from gentools_classroom.handouts import SOLUTION

STEPS = 900


@pytest.fixture
def theirs():
    names = {"torch": torch, "nn": torch.nn, "np": np, "Image": Image, "ImageOps": ImageOps}
    names |= {"Path": pathlib.Path, "deepcopy": copy.deepcopy, "pairwise": itertools.pairwise}
    names |= {name: getattr(torch.nn.functional, name) for name in ("silu", "interpolate")}
    for path in sorted(NOTEBOOKS.glob("0[1-7]*.ipynb")):
        for cell in nbformat.read(path, 4).cells:
            if cell.cell_type == "code" and SOLUTION.search(cell.source):
                assert "gentools" not in cell.source and "import " not in cell.source
                exec(cell.source.rpartition("check(")[0], names)
    return names


@pytest.mark.extended
def test_they_train_on_a_folder_and_draw_legible_digits(theirs, digits, tmp_path):
    for number, (pixels, label) in enumerate(zip(digits.items, digits.labels, strict=True)):
        (folder := tmp_path / str(int(label))).mkdir(exist_ok=True)
        Image.fromarray(pixels[0].numpy()).save(folder / f"{number}.png")
    torch.manual_seed(0)
    loader = DataLoader(theirs["PhotoSet"](tmp_path, 28), 64, shuffle=True)
    batches = ((x0[:, :1], label) for _ in itertools.count() for x0, label in loader)
    schedule = theirs["NoiseSchedule"](theirs["betas_through"]([5, 0, -1.5, -3, -6], 100))

    network = theirs["SmallUNet"]()
    average = theirs["MovingAverage"](network, 0.99)
    for _ in theirs["train_ddpm"](network, batches, schedule.alpha_bar, "x0", STEPS, 8e-3):
        average.update(network)

    asked, noise = torch.arange(100) % 10, torch.randn(100, 1, 28, 28)

    def noise_in(x, t):
        x0, level = average.network(x, torch.full((100,), t), asked), schedule.alpha_bar[t]
        return (x - level.sqrt() * x0.clamp(-1, 1)) / (1 - level).sqrt()

    drawn = [
        theirs["ddpm_sampler"](noise_in, noise, schedule.betas),
        theirs["ddim_sampler"](noise_in, noise, schedule.alpha_bar, [*range(99, 0, -4)]),
        theirs["heun_sampler"](noise_in, noise, schedule.alpha_bar, [*range(99, 0, -7)]),
    ]

    # The judges are the package's classifier, and their FID in its features.
    def distance(samples):
        return theirs["fid_with_floor"](samples, digits.items[:1100], digit_features)[0]

    blur = torch.stack([digits[:][0][digits.labels == digit].mean(dim=0) for digit in asked])
    read = [float((read_digits(samples) == asked).float().mean()) for samples in drawn]
    assert min(read) >= 0.72, read
    assert max(map(distance, drawn)) < distance(blur) / 5
