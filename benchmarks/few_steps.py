"""A teacher and its students of one step, before the panel."""

import argparse
from pathlib import Path

import torch
from ledger import Ledger
from panel import Panels
from torch import Tensor

from gentools.data import load_data
from gentools.diffusion import dpmpp
from gentools.objectives.distil import TEACHER_GUIDANCE, Distil
from gentools.objectives.objective import Batch

CALLS = 1, 2, 4
TEACHER = {f"in {k}": {"sampler": "ddim", "steps": k, "guidance": 1} for k in CALLS}
STUDENT = {f"in {k}": {"sampler": "renoise", "steps": k, "guidance": 1} for k in CALLS}


class Regression(Distil):
    """The rival: learn the end of the teacher's path from each noise (arXiv 2101.02388)."""

    def forward(self, batch: Batch) -> Tensor:
        eps, label, grid = batch["eps"], batch["label"], self.denoiser.schedule.grid(6)
        *_, last = dpmpp(self.guided_teacher, eps, grid, label)
        made, _ = self.denoiser(eps, grid[0], label)
        return torch.square(made - last.x).flatten(1).mean(dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/few-steps"))
    parser.add_argument("--data", default="mnist", metavar="SOURCE")
    parser.add_argument("--n", type=int, default=1000, help="samples for each score")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every budget")
    args = parser.parse_args()

    ledger, data = Ledger(args, Panels(held_out=True)), load_data(args.data)
    teacher, cpu = args.out / "teacher", {"device": "cpu", "precision": "fp32"}
    ways = {"default": {}} | TEACHER
    ledger.train("teacher", data, ways, out=teacher, seconds=60 * args.scale, **cpu)

    taught = {"init": teacher, "seconds": 120 * args.scale, **cpu}
    ledger.train("distil", data, STUDENT, objective="distil", **taught)
    rival = {"objective": Regression, "lr": 6e-3, "teacher_guidance": TEACHER_GUIDANCE}
    ledger.train("regression", data, {"in 1": STUDENT["in 1"]}, **rival, **taught)
    print(ledger.table())


if __name__ == "__main__":
    main()
