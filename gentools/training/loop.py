"""The training loop, which its caller drives: `for step in training: ...`."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gentools._devices import pick_device
from gentools._seeds import derive_seed, seeded
from gentools.data import Dataset, random_flip
from gentools.data.batches import Shuffled
from gentools.training.checkpoints import save_checkpoint
from gentools.training.config import RunConfig
from gentools.training.hardware import pick_precision
from gentools.training.interrupts import uninterrupted
from gentools.training.learner import Learner
from gentools.training.optimiser import rate_factor, scale_rates
from gentools.training.own_parts import own_parts
from gentools.training.run import Run
from gentools.training.settings import for_new_run, for_resumed_run

PATIENCE = 25  # skipped steps in a row; fp16 may need 16 of them to find its loss scale


class Step(NamedTuple):
    """A finished step. `images` and `seconds` are totals since the run began."""

    number: int
    loss: float
    lr: float
    images: int
    seconds: float


class Training:
    """Trains on `data` for as long as it is iterated over, up to a budget.

        training = Training(data, "runs/digits", steps=1000)
        for step in training:
            print(step.number, step.loss)
        images, labels = training.model.sample(10)

    With a folder `out`, the run is saved there, and the same call later resumes it. `settings`
    are the fields of `gentools.training.settings.Settings`. Among them, `model` may also be a
    network of your own, and `schedule` a `Schedule` or a diffusers scheduler.

    Each step's random numbers follow from the seed and the step's number. So nothing that the
    caller does between steps, and no stop and resume, can change what is learned.
    """

    def __init__(
        self,
        data: Dataset,
        out: str | Path | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        **settings: Any,
    ) -> None:
        self.data = data
        self.device = pick_device(device)
        self._run = None if out is None else Run(out)
        settings, network, betas = own_parts(settings)
        self._config = self._configure(settings, betas)
        self.settings = self._config.settings

        dtype = pick_precision(precision, self.device)
        self._learner = Learner(self._config, self.device, dtype, network)
        self._order = Shuffled(len(data), self.settings.seed)
        self.network = self._learner.network
        self.model = self._config.make_model(self._learner.ema.network)  # follows training
        self.history: list[Step] = []

        if self._run and (state := self._run.read_checkpoint()):
            self._learner.load_state_dict(state)
            rows = state["history"].tolist()
            self.history = [Step(int(n), loss, lr, int(seen), s) for n, loss, lr, seen, s in rows]
        self._saved = len(self.history)

    def _configure(self, chosen: dict[str, Any], betas: tuple[float, ...]) -> RunConfig:
        if self._run is None or self._run.is_new():
            return RunConfig.describe(self.data, for_new_run(chosen, self.data, self.device), betas)
        stored = self._run.read_config()
        if (stored.shape, stored.fingerprint) != (self.data.shape, self.data.fingerprint()):
            raise ValueError(
                f"{self._run.folder} was trained on other data: {stored.data}, of shape "
                f"{stored.shape}.\nGive it the same data, or train into a new folder."
            )
        if betas and stored.betas and betas != stored.betas:
            raise ValueError(f"{self._run.folder} was started with other betas; use a new folder")
        return stored.model_copy(update={"settings": for_resumed_run(chosen, stored.settings)})

    @property
    def _last(self) -> Step:
        return self.history[-1] if self.history else Step(0, math.nan, 0.0, 0, 0.0)

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, from 0 to 1."""
        if self.settings.seconds is not None:
            return min(self._last.seconds / self.settings.seconds, 1.0)
        return min(self._last.number / (self.settings.steps or 1), 1.0)

    def __iter__(self) -> Iterator[Step]:
        if self._run and self.progress < 1:
            self._run.write_config(self._config)
            self._run.log(f"training from step {self._last.number} on {self.device}")
        try:
            while self.progress < 1:
                with uninterrupted():
                    self.history.append(self._take_step())
                self._stop_if_diverged()
                if self._last.number % self.settings.checkpoint_every == 0:
                    self._save()
                yield self._last
        except (GeneratorExit, KeyboardInterrupt):  # the caller left the loop, or pressed stop
            self._save()
            raise
        self._save()

    def _take_step(self) -> Step:
        started, s, last = time.perf_counter(), self.settings, self._last
        factor = rate_factor(self.progress, warmup=s.warmup, decay=s.lr_decay, floor=s.lr_floor)
        scale_rates(self._learner.optimiser, factor)

        with seeded(derive_seed(s.seed, "step", last.number), self.device):
            x0, label = self.data[self._order.take(last.images, s.batch_size)]
            x0 = random_flip(x0) if s.flip else x0
            loss = self._learner.learn(x0, label if s.conditional else None)

        seconds = last.seconds + time.perf_counter() - started
        return Step(last.number + 1, loss, factor * s.lr, last.images + len(x0), seconds)

    def _stop_if_diverged(self) -> None:
        recent = self.history[-PATIENCE:]
        if len(recent) == PATIENCE and all(math.isnan(step.loss) for step in recent):
            raise FloatingPointError(
                f"the loss or its gradient has not been finite for {PATIENCE} steps.\n"
                f"Start a new run with lr below {self.settings.lr:g}, or with precision fp32."
            )

    def _save(self) -> None:
        if self._run is None or not self.history:
            return
        with uninterrupted():
            # The checkpoint comes first, because every other file can be rewritten from it.
            if self._saved != self._last.number:
                history = torch.tensor(self.history, dtype=torch.float64)
                state = {**self._learner.state_dict(), "history": history}
                save_checkpoint(self._run.checkpoints, self._last.number, state)
                self._run.log(f"saved step {self._last.number}, loss {self._last.loss:.4f}")
                self._saved = self._last.number
            self._run.write_weights("model", self.network)
            self._run.write_weights("ema", self._learner.ema.network)
            self._run.write_metrics(("step", *Step._fields[1:]), self.history)
