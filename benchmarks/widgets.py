"""Measure how long each widget takes, from the change of a control to the new PNG."""

import time
from statistics import median

import numpy as np
import torch

from gentools.course import photo
from gentools.course.catalogue import EXERCISES
from gentools.data import load_data, resize_and_crop, split_data
from gentools.diffusion import EDMSchedule, GaussianMixture, make_schedule
from gentools.training import load_model
from gentools.viz import explorers


def particles(means: torch.Tensor, std: float) -> explorers.Explorer:
    """Return the particle explorer, with as many points and noise levels as lab 17 has."""
    reverse_sde = EXERCISES["reverse_sde"].solution
    exact = GaussianMixture(EDMSchedule(), means, std)

    def score(x: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
        _, eps = exact(x, sigma)
        return -eps / sigma

    sigmas, noises = torch.logspace(0.5, -1.7, 41), torch.randn(40, 400, 2)
    start = sigmas[0] * torch.randn(400, 2)
    return explorers.particle_explorer(
        score, lambda eta: reverse_sde(score, start, sigmas, eta, noises), sigmas
    )


def main() -> None:
    portrait = resize_and_crop(torch.tensor(np.array(photo())).permute(2, 0, 1)[None], 48)[0]
    blobs = GaussianMixture(make_schedule("cosine"), torch.randn(6, 2), std=0.12)
    everything = {
        "denoising": explorers.denoising_explorer(load_model("pretrained-digits", device="cpu")),
        "transform": explorers.transform_explorer({"portrait": photo()}),
        "schedule": explorers.schedule_explorer(portrait),
        "EMA": explorers.ema_explorer(),
        "rate": explorers.rate_explorer(),
        "sampling": explorers.sampling_explorer(blobs),
        "flow": explorers.flow_explorer(blobs.means, 0.12),
        "particle": particles(blobs.means, 0.12),
        "batch": explorers.batch_explorer(60_000),
        "prompt": explorers.prompt_explorer(load_model("pretrained-emoji", device="cpu"), "fox"),
        "prompt, with creatures": explorers.prompt_explorer(
            load_model("pretrained-creatures", device="cpu"), "a green monster"
        ),
        "score": explorers.score_explorer(*split_data(load_data("mnist-5k"), 3000, 2000)),
    }
    print("| explorer | changes | median ms | slowest ms |")
    for name, explorer in everything.items():
        times = []
        for control in explorer.controls.values():
            options = getattr(control, "options", ["cat face", "red heart", "one blue eye"])
            for value in (option for option in options[:10] if option != control.value):
                started = time.perf_counter()
                control.value = value
                times.append(1000 * (time.perf_counter() - started))
        print(f"| {name} | {len(times)} | {median(times):.0f} | {max(times):.0f} |")


if __name__ == "__main__":
    main()
