"""Quality against time, before a panel of judges: gentools and three other libraries."""

import argparse
from functools import partial
from pathlib import Path

import torch
from ledger import Ledger
from panel import Panels
from peers import PEERS
from race_plot import plot_race

from gentools.data import Dataset, load_data
from gentools.objectives.sampling import PLAIN

BUDGETS, PEER_BUDGETS = (15, 60), (60, 600)
WAYS = {"guided": {}, "unguided": {"guidance": 1}}
SETS = "mnist", "fashion-mnist", "cifar10"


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
                    sample = partial(peer.sample, guidance=PLAIN.guidance if way == "guided" else 1)
                    speed = {"training_rate": peer.images / seconds, "parameters": size}
                    ledger.add(sample, data, peer.share, way=way, **run, **speed)


def run_ours(
    ledger: Ledger, mnist: Dataset, others: list[Dataset], scale: float, seeds: int
) -> None:
    """The default recipe, and beside it the usual U-Net, which samples by DDPM."""
    train = partial(ledger.train, device="cpu", precision="fp32")
    races = [(mnist, seconds) for seconds in BUDGETS] + [(data, BUDGETS[-1]) for data in others]
    for seed in range(seeds):
        for data, seconds in races:
            train("gentools", data, WAYS, seconds=scale * seconds, seed=seed)
    for data, seconds in races:
        train("unet-small", data, {"guided": {}}, seconds=scale * seconds, model="unet-small")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/race"))
    parser.add_argument("--data", nargs="+", default=SETS, help="the peers race on the first")
    parser.add_argument("--n", type=int, default=1000, help="samples for each score")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every budget")
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()

    ledger, (mnist, *others) = Ledger(args, Panels(held_out=True)), map(load_data, args.data)
    run_ours(ledger, mnist, others, args.scale, args.seeds)
    run_peers(ledger, mnist, args.scale)
    print(ledger.table())
    plot_race(ledger, mnist.name).save(args.out / "race.png")


if __name__ == "__main__":
    main()
