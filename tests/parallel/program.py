"""Run by each of several processes, and by the tests alone, to compare the two."""

import sys
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import torch

from gentools.data import load_data, subset
from gentools.evaluation import score
from gentools.models import make_network
from gentools.parallel import join
from gentools.training import Objective, Training, freeze, load_model, unfreeze


class Autoencoding(Objective):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = torch.nn.Linear(64, 4), torch.nn.Linear(2, 64)

    def draw(self, batch):
        return batch | {"eps": torch.randn(len(batch["x"]), 2)}

    def forward(self, batch):
        x = batch["x"].flatten(1)
        mean, log_std = self.encoder(x).chunk(2, dim=1)
        error = self.decoder(mean + log_std.exp() * batch["eps"]) - x
        kl = (mean**2 + (2 * log_std).exp() - 1) / 2 - log_std
        return {"error": error.square().sum(1), "kl": kl.sum(1)}

    def sample(self, n, noise):
        return self.decoder(noise(torch.empty(n, 2))).view(n, 1, 8, 8)


def experiments(team, data, folder):
    def training(out=None, data=data, **settings):
        settings = {"steps": 6, "batch_size": 7, "flip": True, "lr": 1e-3, **settings}
        return Training(data, out, device="cpu", precision="fp32", team=team, **settings)

    def outcome(finished):
        return finished.network.state_dict(), torch.tensor([s.loss for s in finished.history])

    found = {}
    for name, settings in {"plain": {}, "accumulated": {"accumulate": 3}}.items():
        list(trained := training(**settings))
        found[name] = outcome(trained)

    torch.manual_seed(team.rank)
    own = make_network("unet-small", data.shape, 10)
    list(averaged := training(model=own, ema="fixed", burst=4))
    found["own network"] = averaged.model.denoiser.network.state_dict()

    for step in (tuned := training()):
        (freeze if step.number == 2 else unfreeze)(tuned.network, "down")
    found["frozen for a step"] = outcome(tuned)

    vae = training(
        objective=Autoencoding, accumulate=team.world_size, validation=3, validate_every=4
    )
    metrics = [(step.metrics["kl"], step.metrics.get("validation", 0)) for step in vae]
    found["own objective"] = *outcome(vae), torch.tensor(metrics), vae.model.sample(5, team=team)[0]

    for name in ("tarflow", "ordered-tokens"):
        list(other := training(objective=name, steps=3, accumulate=team.world_size))
        found[name] = outcome(other)[1], other.model.sample(3, team=team)[0]

    masked = replace(data, conditions={"mask": data.items > 99})
    list(conditional := training(data=masked))
    asked = {"mask": masked.conditions["mask"][:3]}
    found["conditions"] = conditional.model.sample(5, conditions=asked, steps=2, team=team)

    stages = {"autoencoder": "pretrained-autoencoder", "autoencoder_share": 0.5, "steps": 2}
    coloured = load_data(data, channels=3)
    list(islice(training(folder / "latents", coloured, **stages), 1))
    list(latent := training(folder / "latents", coloured, **stages))
    found["latents"] = outcome(latent)[1], latent.model.sample(3, steps=1, team=team)[0]

    list(islice(training(folder / "handed-over"), 3))
    list(timed := training(steps=None, seconds=0.3))

    model, digits = load_model("pretrained-digits", device="cpu"), load_data("mnist-5k")
    drawn = []
    model.denoiser.network.register_forward_hook(lambda _, x, out: drawn.append(len(out)))
    found["101"] = model.sample(101, steps=1, guidance=1, batch_size=20, team=team)
    own_share = sum(drawn)
    found["1"] = model.sample(1, steps=3, team=team)
    result = asdict(score(digits[:101], subset(digits, 301), team=team))
    found["score"] = {k: v for k, v in result.items() if isinstance(v, int | float)}

    try:
        training(folder / "handed-over", batch_size=8)
    except ValueError as error:
        return found, own_share, [step.as_row() for step in timed.history], str(error)


if __name__ == "__main__":
    with join("cpu") as team:
        folder = Path(sys.argv[2], f"disk-{team.rank}")  # as if they shared no disk
        outcome = experiments(team, load_data(sys.argv[1]), folder)
        torch.save(outcome, Path(sys.argv[2], f"{team.rank}.pt"))
    # A thread of the process group that is still alive can abort the exit. Linux lists them here.
    threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert not any("gloo" in name for name in threads), threads
