"""The training loop, which its caller drives: `for step in training: ...`."""

import math
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gentools._arguments import require_count
from gentools._devices import pick_device
from gentools._seeds import derive_seed, seeded
from gentools.data import Dataset, random_flip
from gentools.data.batches import Shuffled
from gentools.parallel.team import ALONE, Team
from gentools.training.config import RunConfig
from gentools.training.freezing import frozen_names
from gentools.training.hardware import pick_precision, resident, safe_precision
from gentools.training.history import Step, from_table
from gentools.training.interrupts import before_termination, uninterrupted
from gentools.training.keeper import Keeper
from gentools.training.learner import Learner
from gentools.training.optimiser import rate_factor, scale_rates
from gentools.training.own_parts import own_parts
from gentools.training.run import Run
from gentools.training.starting import new_config, prepare_network, resumed_config

PATIENCE = 25  # skipped steps in a row; fp16 may need 16 of them to find its loss scale
LONGEST_BURST = 1000  # steps; an interrupt waits for the end of one


class Training:
    """Trains on `data` for as long as it is iterated over, up to a budget.

        training = Training(data, "runs/digits", steps=1000)
        for step in training:
            print(step.number, step.loss)
        images, labels = training.model.sample(10)

    With a folder `out`, the run is saved there, and the same call later resumes it. `settings`
    are the fields of `gentools.training.settings.Settings`. Among them, `model` may also be a
    network of your own, and `schedule` a `Schedule` or a diffusers scheduler. With a `team`,
    its processes share each batch between them. With a `burst`, that many steps are taken before
    any is reported, so that a GPU is not stopped after each one to be asked for its loss.

    Each step's random numbers follow from the seed and the step's number. So neither the
    caller's own random draws nor a stop and resume can change what is learned.
    """

    def __init__(
        self,
        data: Dataset,
        out: str | Path | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        compile: bool = False,
        burst: int = 1,
        team: Team = ALONE,
        **settings: Any,
    ) -> None:
        require_count("burst", burst, most=LONGEST_BURST)
        self.data, self.team, self._burst, self._compile = data, team, burst, compile
        self.device = pick_device(device)
        safe = safe_precision(precision, self.device, data.shape)
        self.precision = pick_precision(safe, self.device)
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
        self._resident = resident(data, self.device)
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
                    done = len(self.history)
                    with uninterrupted():
                        self.team.gather("ready")  # finds a dead process before a GPU waits for it
                        self._take_burst()
                        self.history[done:] = self.team.gather(self.history[done:])[0]  # one clock
                    self._stop_if_diverged()
                    yield from self._report(self.history[done:])
            except GeneratorExit:  # the caller has left the loop, where no error can reach it
                try:
                    self._save()
                except OSError as error:
                    warnings.warn(str(error), stacklevel=2)
                raise
            except (KeyboardInterrupt, ConnectionError):  # the stop button, or a dead process
                self._save()
                raise
            self._save()

    def _take_burst(self) -> None:
        """It ends early at a checkpoint, or at the last of a budget of steps."""
        started, s, done = time.perf_counter(), self.settings, self._last.number
        burst = 1 if self._compile and done == 0 else self._burst
        ends = (every * (done // every + 1) for every in (burst, s.checkpoint_every))
        losses, rates = [], []
        try:
            for number in range(done, min(*ends, s.steps or sys.maxsize)):
                progress = number / s.steps if s.steps else self._clock_progress()
                factor = rate_factor(progress, warmup=s.warmup, decay=s.lr_decay, floor=s.lr_floor)
                losses.append(self._learn(number, factor))
                rates.append(factor * s.lr)
        finally:  # whatever changed the weights belongs in the history
            values = torch.stack(losses).tolist() if losses else []  # waits for the device
            elapsed = time.perf_counter() - started
            for loss, rate in zip(values, rates, strict=True):
                number, _, _, images, seconds = self._last
                seconds += elapsed / len(values)
                self.history.append(Step(number + 1, loss, rate, images + s.batch_size, seconds))

    def _clock_progress(self) -> float:
        """Leaves out a first step that compiled, which could take longer than the warm-up."""
        if not (self._compile and self.history and self.settings.seconds):
            return self.progress
        first = self.history[0].seconds
        return (self._last.seconds - first) / (self.settings.seconds - first)

    def _learn(self, number: int, factor: float) -> Tensor:
        s = self.settings
        for optimiser in self._learner.optimisers.values():
            scale_rates(optimiser, factor)
        with seeded(derive_seed(s.seed, "step", number), self.device):
            x0, label = self._resident[self._order.take(number * s.batch_size, s.batch_size)]
            x0 = random_flip(x0) if s.flip else x0
            return self._learner.learn(x0, label if s.conditional else None)

    def _report(self, steps: list[Step]) -> Iterator[Step]:
        if self._last.number % self.settings.checkpoint_every:
            yield from steps
            return
        self._save()
        frozen = frozen_names(self.network)
        yield from steps
        if frozen_names(self.network) != frozen:  # a resumed run would never hear of it
            self._save()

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
