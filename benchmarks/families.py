"""Diffusion, an autoregressive flow and ordered tokens on MNIST, each trained for as long."""

import argparse
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from ledger import Ledger, scored
from torch import Tensor, nn

from gentools.data import Dataset, load_data
from gentools.evaluation import read_digits
from gentools.evaluation.likelihood import bits_per_dimension
from gentools.objectives import Objective
from gentools.objectives.ordered_tokens import keep_first
from gentools.training import Model, Training

WAYS = {"guided": {}, "unguided": {"guidance": 1}}
RUNS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "tokens": (
        {"objective": "ordered-tokens"},
        WAYS | {f"{k} tokens": {"tokens": k} for k in (2, 8)},
    ),
    "flow": ({"objective": "tarflow"}, WAYS),
    "diffusion": ({"model": "unet-small"}, WAYS),
    "flow without noise": ({"objective": "tarflow", "noise_std": 0, "precision": "fp32"}, WAYS),
    "tokens without order": (
        {"objective": "ordered-tokens", "nested_dropout": False},
        {"guided": {}},
    ),
}


class PlainDecoder(Objective):
    """From any prefix of the tokens to the picture, by squared error."""

    def __init__(self, numbers: int, pixels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(numbers, 512), nn.SiLU())
        self.layers.extend([nn.Linear(512, 512), nn.SiLU(), nn.Linear(512, pixels)])

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        x, tokens = batch["x"], batch["tokens"]
        kept = torch.randint(1, tokens.shape[1] + 1, (len(x),))
        return (self.layers(keep_first(tokens, kept)) - x.flatten(1)).square().mean(dim=1)


@torch.no_grad()
def of_a_flow(model: Model, test: Dataset, n: int) -> dict[str, Any]:
    flow, (x, label) = model.objective, test[:n]
    by_class = torch.stack([flow.log_prob(x, torch.full_like(label, c)) for c in model.classes])
    bayes = (by_class.argmax(dim=0) == label).float().mean().item()
    return {"bits": asdict(bits_per_dimension(model, test)), "Bayes' rule": round(bayes, 3)}


def of_a_tokenizer(model: Model, data: Dataset, test: Dataset, n: int) -> dict[str, Any]:
    """Reconstructions of test pictures, all from the same noise."""
    tokenizer, (x, label) = model.objective, test[:n]
    with torch.no_grad():
        tokens = tokenizer.encode(x)
        known = torch.cat([tokenizer.encode(part) for part in data[:][0].split(1000)])
    pairs = Dataset(data.items, None, "pairs", conditions={"tokens": known})
    plain = PlainDecoder(tokens[0].numel(), x[0].numel())
    list(training := Training(pairs, objective=plain, steps=4 * n, lr=4e-3, device="cpu"))

    def measures(rebuilt: Tensor) -> str:
        error = (rebuilt.clamp(-1, 1) - x).square().mean()
        same = (read_digits(rebuilt) == label).float().mean()
        grey = (rebuilt.abs() < 0.6).float().mean()
        return f"error {error:.4f}, same digit {same:.1%}, grey {grey:.1%}"

    def decoded(k: int, guidance: float = 1) -> Tensor:
        torch.manual_seed(0)
        return tokenizer.decode(keep_first(tokens, k), model.shape, guidance)

    found = {"real": measures(x)} | {k: measures(decoded(k)) for k in range(tokens.shape[1] + 1)}
    for k in (1, 2, tokens.shape[1]):
        rebuilt = training.model.objective.layers(keep_first(tokens, k)).view_as(x)
        found |= {f"{k}, plain": measures(rebuilt), f"{k}, guided": measures(decoded(k, 2))}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/families"))
    parser.add_argument("--seconds", type=float, default=240, help="of training, for each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n", type=int, default=1000, help="samples for each score")
    args = parser.parse_args()

    ledger, data, test = (
        Ledger(args, scored(device="cpu")),
        load_data("mnist"),
        load_data("mnist", split="test"),
    )
    further = {
        "tarflow": partial(of_a_flow, test=test, n=args.n),
        "ordered-tokens": partial(of_a_tokenizer, data=data, test=test, n=args.n),
    }
    for who, (settings, ways) in RUNS.items():
        budget = {"seconds": args.seconds, "seed": args.seed, "device": "cpu"}
        measure = further.get(settings.get("objective"))
        ledger.train(who, data, ways, measure, **settings, **budget)
    print(ledger.table())
    for row in ledger.find(way="guided"):
        for name, value in row.get("further", {}).items():
            print(f"{row['who']}, {name}: {value}")


if __name__ == "__main__":
    main()
