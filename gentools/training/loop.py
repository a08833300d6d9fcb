"""The training loop, which its caller drives: `for step in training: ...`."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gentools._devices import pick_device
from gentools._seeds import derive_seed, seeded
from gentools.data import Dataset, random_flip
from gentools.data.batches import Shuffled
from gentools.parallel.team import ALONE, Team
from gentools.training.config import RunConfig
from gentools.training.hardware import pick_precision
from gentools.training.history import Step, from_table
from gentools.training.interrupts import before_termination, uninterrupted
from gentools.training.keeper import Keeper
from gentools.training.learner import Learner
from gentools.training.optimiser import rate_factor, scale_rates
from gentools.training.own_parts import own_parts
from gentools.training.run import Run
from gentools.training.starting import new_config, prepare_network, resumed_config

PATIENCE = 25  # skipped steps in a row; fp16 may need 16 of them to find its loss scale


class Training:
    """Trains on `data` for as long as it is iterated over, up to a budget.

        training = Training(data, "runs/digits", steps=1000)
        for step in training:
            print(step.number, step.loss)
        images, labels = training.model.sample(10)

    With a folder `out`, the run is saved there, and the same call later resumes it. `settings`
    are the fields of `gentools.training.settings.Settings`. Among them, `model` may also be a
    network of your own, and `schedule` a `Schedule` or a diffusers scheduler. With a `team`,
    its processes share each batch between them.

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
        compile: bool = False,
        team: Team = ALONE,
        **settings: Any,
    ) -> None:
        self.data, self.team = data, team
        self.device = pick_device(device)
        self.precision = pick_precision(precision, self.device)
        run = None if out is None else Run(out)
        self.folder = None if run is None else run.folder
        self._keeper = Keeper(run) if run and team.leads else None

        settings, own, betas = own_parts(settings)
        self._config = self._configure(run, settings, betas)
        self.settings = self._config.settings
        state = team.led(run.read_checkpoint) if run else None
        with seeded(derive_seed(self.settings.seed, "weights", 0), self.device):
            self.network = self._config.make_network(own)
        if state is None:
            prepare_network(self.network, self.settings)

        self._learner = Learner(
            self._config, self.network, self.device, self.precision, team, compile
        )
        self._order = Shuffled(len(data), self.settings.seed)
        self.model = self._config.make_model(self._learner.ema.network)  # follows training
        self.history: list[Step] = []
        if state:
            self._learner.load_state_dict(state)
            self.history = from_table(state["history"])
        if self._keeper:
            self._keeper.saved = len(self.history)

    def _configure(
        self, run: Run | None, chosen: dict[str, Any], betas: tuple[float, ...]
    ) -> RunConfig:
        stored = self.team.led(lambda: run.read_config() if run and not run.is_new() else None)
        if run and stored:
            config = resumed_config(stored, run.folder, self.data, chosen, betas)
        else:
            config = new_config(self.data, chosen, betas, self.device)
        mine = config.settings, config.fingerprint, self.precision
        if any(theirs != mine for theirs in self.team.gather(mine)):
            raise ValueError("these processes differ in their data, settings or precision")
        if config.settings.batch_size < self.team.size:
            raise ValueError(f"{self.team.size} processes need a batch size of at least as many")
        return config

    @property
    def _last(self) -> Step:
        return self.history[-1] if self.history else Step(0, math.nan, 0.0, 0, 0.0)

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, from 0 to 1."""
        if self.settings.seconds is not None:
            return min(self._last.seconds / self.settings.seconds, 1.0)
        return min(self._last.number / (self.settings.steps or 1), 1.0)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other trainers out of the run's folder. The loop does this by itself."""
        self.team.led(lambda: self._keeper.acquire() if self._keeper else None)
        try:
            yield
        finally:
            if self._keeper:
                self._keeper.release()

    def __iter__(self) -> Iterator[Step]:
        with self.locked(), before_termination(self._save):
            if self._keeper and self.progress < 1:
                where = f"{self.team.size} x {self.device}"
                self._keeper.begin(
                    self._config, f"training from step {self._last.number} on {where}"
                )
            try:
                while self.progress < 1:
                    with uninterrupted():
                        self.team.gather("ready")  # finds a dead process before a GPU waits for it
                        self.history.append(self._take_step())
                        self.history[-1] = self.team.led(lambda: self._last)  # one clock for all
                    self._stop_if_diverged()
                    if self._last.number % self.settings.checkpoint_every == 0:
                        self._save()
                    yield self._last
            # The caller left the loop or pressed stop, or another process died.
            except (GeneratorExit, KeyboardInterrupt, ConnectionError):
                self._save()
                raise
            self._save()

    def _take_step(self) -> Step:
        started, s, last = time.perf_counter(), self.settings, self._last
        factor = rate_factor(self.progress, warmup=s.warmup, decay=s.lr_decay, floor=s.lr_floor)
        for optimiser in self._learner.optimisers.values():
            scale_rates(optimiser, factor)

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
        if self._keeper and self.history:
            with uninterrupted():
                self._keeper.save(self._learner, self.history)
