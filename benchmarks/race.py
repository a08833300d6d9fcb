"""Quality against training time on MNIST: gentools beside three other libraries."""

import argparse
from functools import partial
from pathlib import Path

import torch
from ledger import Ledger
from peers import BATCH, PEERS, class_unet
from race_plot import plot_race
from torch import nn

from gentools.data import Dataset, load_data
from gentools.models.diffusers_networks import DiffusersUNet
from gentools.training.model import GUIDANCE
from gentools.training.settings import RECIPES

BUDGETS, PEER_BUDGETS, SEEDS = (10, 15, 60), (60, 600), range(3)
WAYS = {"guided": {}, "unguided": {"guidance": 1}}
QUICK = {"steps": 10, "guidance": 2, "interval": (0.4, 0.8)}
QUICK_WAYS = {"quick": QUICK, "quick in bf16": QUICK | {"half": True}}


def run_peers(ledger: Ledger, data: Dataset, scale: float) -> None:
    stops = [scale * seconds for seconds in PEER_BUDGETS]
    for kind in PEERS:
        if ledger.find(who=kind.name, seconds=stops[-1], way="guided"):
            continue
        peer = kind(data, torch.device("cpu"))
        size = sum(each.numel() for each in peer.network.parameters())
        for seconds in peer.train(stops):
            run = {"who": peer.name, "seconds": seconds, "seed": 0}
            # Sampling these networks takes minutes, so only the last stop is guided too.
            for way in ["unguided", "guided"] if seconds == stops[-1] else ["unguided"]:
                if not ledger.find(way=way, **run):
                    sample = partial(peer.sample, guidance=GUIDANCE if way == "guided" else 1)
                    speed = {"training_rate": peer.images / seconds, "parameters": size}
                    ledger.add(sample, data, peer.share, way=way, **run, **speed)


def run_ours(ledger: Ledger, mnist: Dataset, fashion: Dataset, scale: float) -> None:
    train = partial(ledger.train, device="cpu")
    for seed in SEEDS:
        for seconds in BUDGETS:
            ways = WAYS | (QUICK_WAYS if seconds == 60 else {})
            train("gentools", mnist, ways, seconds=scale * seconds, seed=seed)
        train("gentools", fashion, WAYS, seconds=scale * 60, seed=seed)
    for seconds in 15, 60:
        train("gentools in fp32", mnist, {"guided": {}}, seconds=scale * seconds, precision="fp32")

    def network() -> nn.Module:
        return DiffusersUNet(class_unet(mnist), any_class=True)

    recipe = RECIPES["unet-small"] | {"model": network, "batch_size": BATCH, "lr": 2e-3}
    unguided = {"unguided": WAYS["unguided"]}
    train("diffusers' network in gentools", mnist, unguided, seconds=scale * 60, **recipe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/race"))
    parser.add_argument("--data", nargs=2, default=["mnist", "fashion-mnist"], metavar="SOURCE")
    parser.add_argument("--n", type=int, default=1000, help="samples for each score")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every budget")
    args = parser.parse_args()

    ledger, (mnist, fashion) = Ledger(args, device="cpu"), map(load_data, args.data)
    run_peers(ledger, mnist, args.scale)
    run_ours(ledger, mnist, fashion, args.scale)
    print(ledger.table())
    plot_race(ledger, mnist.name).save(args.out / "race.png")


if __name__ == "__main__":
    main()
