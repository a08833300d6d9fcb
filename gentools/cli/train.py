"""`gentools train`."""

from pathlib import Path
from typing import Any

from gentools.cli.config_file import with_config
from gentools.cli.data import data_from
from gentools.cli.sample import save_picture
from gentools.cli.user_code import built
from gentools.training import Training
from gentools.viz import plot_loss, progress_bar


def run(**flags: Any) -> None:
    settings = with_config(flags)
    if "out" not in settings:
        raise ValueError("say where the run should go, with --out")
    out = Path(settings.pop("out")).expanduser()
    data = data_from(settings)
    if "schedule" in settings:
        settings["schedule"] = built(settings["schedule"])
    training = Training(data, out, **settings)
    train(training, out)

    model = training.model
    if model.kind == "pictures" or model.shape == (2,):
        preview = out / "samples" / f"step-{len(training.history):08d}.png"
        save_picture(preview, *model.sample(40 if model.kind == "pictures" else 1000))
        print(f"Samples: {preview}")


def train(training: Training, out: Path) -> None:
    """Spend what is left of the budget, and plot the loss."""
    parameters = sum(parameter.numel() for parameter in training.network.parameters())
    print(training.data)
    print(f"Model {training.settings.model}: {parameters:,} parameters, on {training.device}")
    if training.progress == 1:
        print(f"{out} has used its budget; give it a larger one to train further.")
    elif training.history:
        print(f"Resuming {out} from step {len(training.history):,}.")

    for _ in progress_bar(training):
        pass
    plot_loss(training.history).save(out / "loss.png")
    print(f"Loss: {out / 'loss.png'}")
