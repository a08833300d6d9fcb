"""`gentools train`."""

from pathlib import Path
from typing import Any

from gentools.cli.sample import save_picture
from gentools.data import load_data
from gentools.training import Training
from gentools.training.settings import BUDGETS
from gentools.training.settings_file import read_settings
from gentools.viz import plot_loss, progress_bar


def run(
    data: str, out: Path, size: int | None = None, config: Path | None = None, **flags: Any
) -> None:
    settings: dict[str, Any] = {} if config is None else read_settings(config)
    if BUDGETS & flags.keys():  # a budget on the command line replaces either kind in the file
        settings = {name: value for name, value in settings.items() if name not in BUDGETS}
    training = Training(load_data(data, size=size), out, **(settings | flags))
    train(training, out)

    model = training.model
    if len(model.shape) == 3 or model.shape == (2,):
        preview = out / "samples" / f"step-{len(training.history):08d}.png"
        n = 1000 if model.shape == (2,) else 40
        save_picture(preview, *model.sample(n))
        print(f"Samples: {preview}")


def train(training: Training, out: Path) -> None:
    """Spend what is left of the budget, and plot the loss."""
    parameters = sum(parameter.numel() for parameter in training.network.parameters())
    print(training.data)
    print(f"{training.settings.model}: {parameters:,} parameters, on {training.device}")
    if training.progress == 1:
        print(f"{out} has used its budget; give it a larger one to train further.")
    elif training.history:
        print(f"Resuming {out} from step {len(training.history):,}.")

    for _ in progress_bar(training):
        pass
    plot_loss(training.history).save(out / "loss.png")
    print(f"Loss: {out / 'loss.png'}")
