"""Keeps a run safe on disk: one writer at a time, and never half a file."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from filelock import FileLock, Timeout

from gentools.training.checkpoints import save_checkpoint
from gentools.training.config import RunConfig
from gentools.training.freezing import frozen_names
from gentools.training.history import Step, to_table, write_rows
from gentools.training.learner import Learner
from gentools.training.run import Run


class Keeper:
    """Make it before reading the run, so that it can tell if anyone else writes in between."""

    def __init__(self, run: Run) -> None:
        self.run = run
        # The system lets go of this lock when its process dies, however it dies.
        self._lock = FileLock(run.folder / ".lock", timeout=0, thread_local=False)
        self._known = self._contents()
        self._rows_written = 0
        self.saved = 0  # the step of the newest whole checkpoint
        self._saved_before = 0
        self._frozen: list[str] | None = None  # in the last checkpoint that this keeper wrote
        self._begun = False

    def _contents(self) -> object:
        config = self.run.folder / "config.json"
        return config.is_file() and config.read_bytes(), {*self.run.checkpoints.glob("step-*.pt")}

    def acquire(self) -> None:
        """Become the only writer. Calls may nest, each with its `release`."""
        if self.saved or self._begun:
            self._require_present()
        self.run.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise ValueError(
                f"another trainer is writing to {self.run.folder}.\n"
                "Stop it first, or train into a new folder."
            ) from None
        if self._lock.lock_counter == 1 and self._contents() != self._known:
            self._lock.release()
            raise ValueError(
                f"{self.run.folder} has changed since this training read it.\n"
                "Repeat the whole command or cell, to carry on from what is there now."
            )

    def release(self) -> None:
        if self._lock.lock_counter == 1:
            self._known = self._contents()
        self._lock.release()

    def begin(self, config: RunConfig, message: str) -> None:
        for leftover in self.run.checkpoints.glob(".*.partial"):  # from a kill during a save
            leftover.unlink()
        with self._advice():
            self.run.write_config(config)
            self.run.log(message)
        self._begun = True

    def save(self, learner: Learner, history: Sequence[Step]) -> None:
        run, last = self.run, history[-1]
        self._require_present()
        with self._advice():
            # The checkpoint comes first, because every other file can be rewritten from it.
            frozen, new_step = frozen_names(learner.network), self.saved != last.number
            if new_step or self._frozen not in (None, frozen):
                state = {**learner.state_dict(), "history": to_table(history)}
                keep = self.saved if new_step else self._saved_before
                save_checkpoint(run.checkpoints, last.number, state, keep)
                self.saved, self._saved_before, self._frozen = last.number, keep, frozen
                run.log(f"saved step {last.number}, loss {last.loss:.4f}")
            run.write_weights("model", learner.network)
            run.write_weights("ema", learner.ema.network)
            header = "step", *Step._fields[1:]
            write_rows(run.folder / "metrics.csv", header, history, self._rows_written)
            self._rows_written = len(history)

    def _require_present(self) -> None:
        """Making the folder again would hide the loss of a drive, and save to the wrong disk."""
        if not (self.run.folder / "config.json").is_file():
            raise FileNotFoundError(
                f"the run in {self.run.folder} has vanished: deleted, moved, or on a lost drive.\n"
                "Bring it back, then repeat the command or cell to resume from its last save."
            )

    @contextmanager
    def _advice(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            advice = "Free some space" if full else "Mend that"
            raise OSError(
                error.errno,
                f"{error.strerror}, so the run could not be saved.\n"
                f"{advice}, then repeat the command or cell to resume from step {self.saved:,}.",
                error.filename or str(self.run.folder),
            ) from error
