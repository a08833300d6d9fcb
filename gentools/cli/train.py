"""`gentools train`."""

from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from gentools.cli.config_file import with_config
from gentools.cli.data import data_from
from gentools.cli.teamwork import as_team
from gentools.cli.user_code import built
from gentools.training import Training
from gentools.viz import Monitor, plot_loss, progress_bar, summary
from gentools.viz.progress import expected_time


def run(**flags: Any) -> None:
    settings = with_config(flags)
    if "out" not in settings:
        raise ValueError("say where the run should go, with --out")
    out = Path(settings.pop("out")).expanduser()
    every = {name: settings.pop(name, None) for name in ("preview_every", "score_every")}
    with as_team(settings.get("device", "auto")) as team:
        data = data_from(settings)
        if "schedule" in settings:
            settings["schedule"] = built(settings["schedule"])
        training = Training(data, out, team=team, **settings)
        train(training, out, **{name: n for name, n in every.items() if n is not None})


def train(training: Training, out: Path, **watching: int) -> None:
    """Spend what is left of the budget, and plot the loss."""
    monitor = Monitor(training, **watching)
    with training.locked():
        print(summary(training))
        if training.progress == 1:
            print(f"{out} has used its budget; give it a larger one to train further.")
        elif training.history:
            print(f"Resuming {out} from step {len(training.history):,}.")

        told = expected_time(training)
        monitor.look()
        try:
            for _ in progress_bar(training):
                if not told and (told := expected_time(training)):
                    tqdm.write(told)
                monitor.look()
        except torch.OutOfMemoryError as error:
            raise MemoryError(error) from error

        if training.team.leads:
            plot_loss(training.history).save(out / "loss.png")
    print(f"Loss: {out / 'loss.png'}")
    if monitor.preview_every:
        print(f"Samples: {out / 'samples' / f'step-{len(training.history):08d}.png'}")
