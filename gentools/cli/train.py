"""`gentools train`."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gentools.cli.config_file import with_config
from gentools.cli.data import data_from
from gentools.cli.outputs import require_writable
from gentools.cli.parser import DEVICE_HELP, SOURCE_HELP, user_path
from gentools.cli.reading_flags import add_reading_flags
from gentools.cli.setting_flags import add_settings
from gentools.cli.teamwork import as_team
from gentools.cli.user_code import parts_in
from gentools.data import Dataset
from gentools.data.splits import SPLITS
from gentools.training import Training
from gentools.training.setup.inheriting import parent_of
from gentools.viz import Monitor, plot_loss, progress_bar, summary
from gentools.viz.progress import expected_time

WATCHING = ("preview_every", "score_every", "tensorboard")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="SOURCE", help=SOURCE_HELP)
    add("--out", type=user_path, metavar="RUN", help="the run's folder")
    budget = parser.add_mutually_exclusive_group().add_argument
    budget("--steps", type=int, metavar="N", help="train for N steps in all")
    budget("--seconds", type=float, metavar="S", help="train for S seconds in all (default: 60)")
    add("--config", type=user_path, metavar="FILE", help="any of these flags, as YAML; flags win")
    add("--compile", action=BooleanOptionalAction, help="use torch.compile (default: no)")
    add("--burst", type=int, metavar="N", help="steps between reports; for a GPU (default: 1)")
    add("--precision", metavar="P", help="auto (default), fp32, bf16 or fp16")
    add("--device", metavar="D", help=DEVICE_HELP)
    add_reading_flags(parser)
    add_settings(parser)


def run(**flags: Any) -> None:
    settings = with_config(flags)
    if "out" not in settings:
        raise ValueError("say where the run should go, with --out")
    out = Path(settings.pop("out")).expanduser()
    watching = {name: settings.pop(name, None) for name in WATCHING}
    with as_team(settings.get("device", "auto")) as team:
        team.on_main(lambda: require_writable(out, folder=True))
        if not str(settings.get("validation") or 0).isdecimal():
            settings["validation"] = _held_out(settings)
        if "data" not in settings and settings.get("objective") == "distil":
            teacher = parent_of(settings.get("init")).config
            settings |= {"data": teacher.data} if teacher else {}
        data = data_from(settings)
        training = Training(data, out, team=team, **settings | parts_in(settings))
        train(training, out, **{name: n for name, n in watching.items() if n is not None})


def _held_out(settings: dict[str, Any]) -> Dataset:
    """A split of the data, or another set, brought to the same size."""
    name = settings["validation"]
    return data_from(
        settings | ({"split": name} if name in SPLITS else {"data": name, "split": None})
    )


def train(training: Training, out: Path, **watching: Any) -> None:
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
        for _ in progress_bar(training):
            if not told and (told := expected_time(training)):
                tqdm.write(told)
            monitor.look()

        if training.team.is_main:
            plot_loss(training.history).save(out / "loss.png")
    print(f"Loss: {out / 'loss.png'}")
    if monitor.preview_every:
        print(f"Samples: {monitor.preview_path(len(training.history))}")
