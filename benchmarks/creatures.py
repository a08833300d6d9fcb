"""Text to image at 64 pixels with the defaults, on prompts whose pairs of parts were never seen.

A classifier names the parts of each sample. For creatures, the nearest drawing does so too.
"""

import argparse
import json
import time
from pathlib import Path
from types import ModuleType

import sprouts
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import avg_pool2d, cross_entropy

from gentools.data import Dataset, creatures, to_float
from gentools.data.captions import to_rows
from gentools.data.creatures import Creatures
from gentools.evaluation.creatures import psnr, score_creatures, share_all_right, variety
from gentools.models.classifier import Classifier
from gentools.objectives import Objective
from gentools.training import Training, load_model
from gentools.viz import save_grid

PICTURES = 8000
JUDGE_STEPS = 900
# For each row: the module that draws its pictures, the function that chooses them, and the seconds.
ROWS = {
    "creatures": (creatures, creatures.random_creatures, 120),
    "sprouts": (sprouts, sprouts.random_sprouts, 300),
    "pretrained-creatures": (creatures, creatures.random_creatures, None),
}


class PartClassifier(Objective):
    """Predicts the option of every part. It learns from blurred and noisy pictures too."""

    def __init__(self, option_counts: list[int]) -> None:
        super().__init__()
        self.network = Classifier(3, sum(option_counts))
        self.option_counts = option_counts

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        x = batch["x"]
        blurred = avg_pool2d(x, 3, stride=1, padding=1, count_include_pad=False)
        x = x.lerp(blurred, torch.rand(len(x), 1, 1, 1)) + 0.03 * torch.randn_like(x)
        pairs = zip(self.logits(x), batch["parts"].T, strict=True)
        return sum(cross_entropy(logits, answer, reduction="none") for logits, answer in pairs)

    def logits(self, x: Tensor) -> tuple[Tensor, ...]:
        logits = self.network(x.contiguous(memory_format=torch.channels_last))
        return logits.split(self.option_counts, dim=1)

    @torch.no_grad()
    def read(self, pictures: Tensor) -> Tensor:
        """The parts of each picture: (n, 6)."""
        return torch.stack([each.argmax(dim=1) for each in self.logits(to_float(pictures))], dim=1)


def classifier_for(style: ModuleType, folder: Path) -> PartClassifier:
    """A classifier that has seen every pair of parts. Its weights are kept in the folder."""
    counts = [len(options) for options in style.PARTS.values()]
    torch.manual_seed(0)
    judge, path = PartClassifier(counts), folder / f"judge-{style.__name__}.safetensors"
    if not path.exists():
        parts = torch.stack([torch.randint(count, (PICTURES,)) for count in counts], dim=1)
        data = Dataset(style.draw(parts), conditions={"parts": parts})
        recipe = {"optimiser": "muon", "lr": 4e-3, "batch_size": 32, "precision": "fp32"}
        list(Training(data, objective=judge, steps=JUDGE_STEPS, device="cpu", **recipe))
        save_file({key: each.contiguous() for key, each in judge.state_dict().items()}, path)
    judge.load_state_dict(load_file(path))
    return judge.eval()


def scores(samples: Tensor, asked: Creatures, style: ModuleType, folder: Path) -> dict[str, float]:
    """The three measures by the classifier, and for creatures also by the nearest drawing."""
    judge = classifier_for(style, folder)
    found = judge.read(samples)
    result = {
        "all_right": share_all_right(found, asked),
        "variety": variety(found, asked.named, judge.option_counts),
        "psnr": psnr(samples, style.draw(found)),
    }
    if style is creatures:
        nearest = score_creatures(samples, asked)._asdict()
        result |= {f"nearest_{name}": value for name, value in nearest.items()}
    return {name: round(value, 3) for name, value in result.items()}


def measure(row: str, seed: int, args: argparse.Namespace) -> dict[str, object]:
    """Train, unless the row is a bundled model, and score one sample for each held-out prompt."""
    style, choose, seconds = ROWS[row]
    asked, result = choose(args.n, held_out=True, seed=seed), {"row": row, "seed": seed}
    if seconds is None:
        model = load_model(row, device="cpu")
    else:
        seen = choose(PICTURES)
        data = Dataset(
            style.draw(seen.parts), name=row, conditions={"text": to_rows(seen.captions)}
        )
        settings = {"seconds": args.scale * seconds, "seed": seed, "precision": "fp32"}
        began = time.perf_counter()
        training = Training(data, args.out / f"{row}-{seed}", device="cpu", **settings)
        list(training)
        result |= {
            "wall_seconds": round(time.perf_counter() - began),
            "steps": len(training.history),
        }
        model = training.model

    samples, _ = model.sample(args.n, prompt=asked.captions, seed=seed)
    save_grid(args.out / f"{row}-{seed}.png", samples[:48], columns=12)
    real = classifier_for(style, args.out).read(style.draw(asked.parts))
    result["real_all_right"] = round(share_all_right(real, asked), 3)
    return result | scores(samples, asked, style, args.out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=[*ROWS])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--n", type=int, default=500, help="samples for each score")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the budgets")
    parser.add_argument("--out", type=Path, default=Path("runs/creatures"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for row in args.rows:
        for seed in args.seeds:
            print(json.dumps(measure(row, seed, args)), flush=True)


if __name__ == "__main__":
    main()
