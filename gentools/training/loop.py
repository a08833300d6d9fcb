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
from gentools._devices import name_of, pick_device
from gentools._seeds import derive_seed, seeded
from gentools.data import Dataset
from gentools.parallel.team import ALONE, Team
from gentools.runs.folder import Run
from gentools.runs.history import Step
from gentools.runs.interrupts import before_termination, uninterrupted
from gentools.runs.weights import frozen_names
from gentools.runs.writer import RunWriter
from gentools.training.memory import advice_on_memory
from gentools.training.optimiser import rate_factor, scale_rates
from gentools.training.settings import split_parts
from gentools.training.setup.hardware import pick_precision, safe_precision
from gentools.training.setup.starting import configure, make_feeds, start
from gentools.training.step import train_step
from gentools.training.validation import require_same, signature, validation_loss

PATIENCE = 25  # skipped steps in a row; fp16 may need 16 of them to find its loss scale
LONGEST_BURST = 1000  # steps; an interrupt waits for the end of one


class Training:
    """Trains on `data` for as long as it is iterated over, up to a budget.

        training = Training(data, "runs/digits", steps=1000)
        for step in training:
            print(step.number, step.loss)
        images, labels = training.model.sample(10)

    With a folder `out`, the run is saved there, and the same call later resumes it. `settings`
    are the fields of `gentools.training.settings.Settings`. Among them, `objective`, `model`,
    `schedule`, `target` and `optimiser` are each a name or the thing itself, and `validation` is a
    number of items to hold out, or a data set. With a `team`, its processes share each batch
    between them. With a `burst`, that many steps are taken before any is reported, so that a GPU
    is not stopped after each one to be asked for its loss.

    Each step's random numbers follow from the seed and the step's number. So neither the
    caller's own random draws nor a stop and resume can change what is learned.
    """

    def __init__(
        self,
        data: Dataset,
        out: str | Path | None = None,
        *,
        device: str | torch.device = "auto",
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
        self._writer = RunWriter(run) if run and team.is_main else None

        held_out = (
            settings.get("validation") if isinstance(settings.get("validation"), Dataset) else None
        )
        chosen, own = split_parts(settings if held_out is None else settings | {"validation": 0})
        config = configure(data, chosen, own, run, self.device, self.precision, team)
        if len(set(team.gather((config.settings, config.fingerprint, self.precision)))) > 1:
            raise ValueError("these processes differ in their data, settings or precision")
        checkpoint, self.history = team.on_main(run.read_checkpoint) if run else ({}, [])
        self._feed, self._held_out = make_feeds(data, held_out, config, self.device)

        self._config, self._state = start(
            config, chosen, own, checkpoint, self._feed, self.precision, team, compile
        )
        self.settings = self._config.settings
        self.objective, self.network = self._state.objective, self._state.network
        self.model = self._config.make_model(self._state.averaged)  # follows training
        self._has_own_parts = bool(own)
        if own and "signature" in checkpoint:
            require_same(checkpoint["signature"], self._signature(), strict=self.settings.strict)
        if self._writer:
            self._writer.saved = len(self.history)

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
        self.team.on_main(lambda: self._writer.acquire() if self._writer else None)
        try:
            yield
        finally:
            if self._writer:
                self._writer.release()

    def __iter__(self) -> Iterator[Step]:
        with self.locked(), before_termination(self._save):
            if self._writer and self.progress < 1:
                where = f"{self.team.world_size} x {self.device}"
                message = f"training from step {self._last.number} on {where}"
                self._writer.begin(self._config.model_dump_json(indent=2), message)
            try:
                while self.progress < 1:
                    done = len(self.history)
                    with uninterrupted():
                        self.team.gather("ready")  # finds a dead process before a GPU waits for it
                        self._take_burst()
                        self.history[done:] = self.team.gather(self.history[done:])[0]  # one clock
                        self._validate()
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
        """It ends early at a checkpoint, at a validation, or at the last of a budget of steps."""
        started, s, done = time.perf_counter(), self.settings, self._last.number
        burst = 1 if self._compile and done == 0 else self._burst
        periods = burst, s.checkpoint_every, s.validate_every if self._held_out else burst
        end = min(*(every * (done // every + 1) for every in periods), s.steps or sys.maxsize)
        losses, rates = [], []
        try:
            for number in range(done, end):
                progress = number / s.steps if s.steps else self._clock_progress()
                factor = rate_factor(progress, warmup=s.warmup, decay=s.lr_decay, floor=s.lr_floor)
                losses.append(self._take_step(number, factor))
                rates.append(factor * s.lr)
        finally:  # whatever changed the weights belongs in the history
            values = _read_back(losses)
            elapsed = time.perf_counter() - started
            for terms, rate in zip(values, rates, strict=True):
                number, _, _, images, seconds = self._last
                seconds += elapsed / len(values)
                if not terms["skipped"]:
                    del terms["skipped"]
                step = Step(number + 1, terms.pop("loss"), rate, images + s.batch_size, seconds)
                self.history.append(step.with_metrics(terms))

    def _take_step(self, number: int, factor: float) -> dict[str, Tensor]:
        s = self.settings
        for optimiser in self._state.optimisers.values():
            scale_rates(optimiser, factor)
        with (
            seeded(derive_seed(s.seed, "step", number), self.device),
            advice_on_memory(s.batch_size, s.accumulate),
            self.team.explain_lost_process(),
        ):
            return train_step(self._state, self._feed.shuffled(number, s.batch_size, flip=s.flip))

    def _validate(self) -> None:
        due = self._last.number % self.settings.validate_every == 0 or self.progress == 1
        if self._held_out and due:
            loss = validation_loss(self._state.averaged, self._held_out, self.team)
            self.history[-1] = self._last.with_metrics({"validation": loss})

    def _clock_progress(self) -> float:
        """Leaves out a first step that compiled, which could take longer than the warm-up."""
        if not (self._compile and self.history and self.settings.seconds):
            return self.progress
        first = self.history[0].seconds
        return (self._last.seconds - first) / (self.settings.seconds - first)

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
        if len(recent) < PATIENCE or not all(step.skipped for step in recent):
            return
        advice = f"Start a new run with lr below {self.settings.lr:g}."
        if self.precision == torch.float16:
            advice = (
                f"The {name_of(self.device)} computed in fp16, which gives NaN on some cards and "
                f"for some networks. Repeat with precision fp32.\nIf that fails too: {advice}"
            )
        raise FloatingPointError(
            f"the loss or its gradient has not been finite for {PATIENCE} steps.\n{advice}"
        )

    def _signature(self) -> dict[str, Any]:
        return signature(self._state.averaged, self._feed, self._state.optimisers["optimiser"])

    def _save(self) -> None:
        if self._writer and self.history:
            with uninterrupted():
                code = {"signature": self._signature()} if self._has_own_parts else {}
                self._writer.save(self._state.state_dict() | code, self.history)


def _read_back(losses: list[dict[str, Tensor]]) -> list[dict[str, float]]:
    """As plain numbers, with NaN for an overflow, waiting for the device only once."""
    flat = [loss for terms in losses for loss in terms.values()]
    read = torch.stack(flat).tolist() if flat else []
    numbers = (x if math.isfinite(x) else math.nan for x in read)
    return [{name: next(numbers) for name in terms} for terms in losses]
