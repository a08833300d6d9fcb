"""Run each answer in a process of its own, several at a time, within limits."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
import torch

from gentools.course.checks import SECONDS
from gentools.course.exercise import Mark
from gentools_classroom.grading.attempt import ANSWERING, Attempt, run_attempt

# A fork already has torch loaded, so it starts in milliseconds and not in seconds.
START = {"linux": "fork", "darwin": "forkserver"}.get(sys.platform, "spawn")
MOST_JOBS = 60  # Windows cannot wait for more
CORES = min(torch.get_num_threads(), MOST_JOBS)  # those that this process is allowed
GLANCE = 0.02  # seconds between looks at the clock and the memory
PATIENCE = 120  # seconds for which a process may get nowhere, before it is given up
KILLED = -9  # the exit code that the system gives when it runs out of memory


class Limits(NamedTuple):
    """For one answer. Time spent waiting for a core is not counted."""

    seconds: float = SECONDS
    megabytes: int = 400


class Worker:
    def __init__(self, attempt: Attempt, limits: Limits, start: str) -> None:
        context: Any = multiprocessing.get_context(start)
        if start == "forkserver":
            context.set_forkserver_preload([run_attempt.__module__, "torch._dynamo"])
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.pipe, theirs = context.Pipe(duplex=False)
        self._process = context.Process(
            target=run_attempt, args=(attempt, self._scratch.name, theirs)
        )
        self._process.start()
        theirs.close()
        self._watched, self._limits = psutil.Process(self._process.pid), limits
        self._stage, self._began = "", (0.0, 0)  # and the time and memory used before it
        self._used, self._asleep = (0.0, 0), 0.0
        self._looked = self._moved = time.monotonic()

    def mark(self) -> Mark | None:
        """None while it is still at work."""
        self._look()
        try:
            while self.pipe.poll():
                if isinstance(message := self.pipe.recv(), Mark):
                    return message
                self._stage, self._began = message, self._used
        except (EOFError, OSError):
            self._process.join(1)
            if self._process.exitcode == KILLED or not self._stage:
                return Mark(0, "Its process was stopped from outside, or failed.", judged=False)
            return Mark(0, "Your code ended its process, or crashed it.")
        if self._looked - self._moved > PATIENCE + self._limits.seconds:
            return Mark(0, "Its process stalled.", judged=False)
        return self._over_a_limit() if self._stage else None

    def _look(self) -> None:
        before, self._looked = self._looked, time.monotonic()
        with suppress(psutil.Error), self._watched.oneshot():
            if self._watched.status() == psutil.STATUS_SLEEPING:  # by its own choice
                self._asleep += min(self._looked - before, 5 * GLANCE)
            seconds = self._asleep + sum(self._watched.cpu_times()[:2])
            self._moved = self._looked if seconds > self._used[0] else self._moved
            self._used = seconds, self._watched.memory_info().rss

    def _over_a_limit(self) -> Mark | None:
        """Importing a library may take long, through no fault of the student's."""
        answering = self._stage == ANSWERING
        seconds, megabytes = self._limits.seconds * (1 if answering else 3), self._limits.megabytes
        what = "It" if answering else "The code that it needs from other cells"
        if self._used[0] - self._began[0] > seconds:
            said = f"{what} was still running after {seconds:g} seconds. Does a loop never end?"
            return Mark(0, said, judged=answering)
        if self._used[1] - self._began[1] > megabytes * 10**6:
            return Mark(0, f"{what} used more than {megabytes:,} MB of memory.", judged=answering)
        return None

    def stop(self) -> None:
        with suppress(psutil.Error):
            for child in self._watched.children(recursive=True):
                child.kill()
        self._process.kill()
        self._process.join()
        self.pipe.close()
        self._scratch.cleanup()


def marks_for(
    attempts: Collection[Attempt], limits: Limits, jobs: int
) -> Iterator[tuple[Attempt, Mark]]:
    """Each attempt with its mark, as they finish."""
    start = "forkserver" if START == "fork" and torch.cuda.is_initialized() else START
    if start == "fork":
        _prepare(attempts)
    waiting = deque(attempts)
    working: dict[Attempt, Worker] = {}
    try:
        while waiting or working:
            if waiting and len(working) < jobs:
                attempt = waiting.popleft()
                working[attempt] = Worker(attempt, limits, start)
            full = not waiting or len(working) == jobs
            wait([worker.pipe for worker in working.values()], GLANCE * full)
            for attempt, worker in list(working.items()):
                if (mark := worker.mark()) is not None:
                    working.pop(attempt).stop()
                    yield attempt, mark
    finally:
        for worker in working.values():
            worker.stop()


def _prepare(attempts: Collection[Attempt]) -> None:
    """Once for all the forks. Threads do not survive a fork, so none is started, for any device."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
            for attempt in {each.of_solution for each in attempts}:
                attempt.exercise.prepare(attempt.seed)
    finally:
        torch.set_num_threads(threads)
