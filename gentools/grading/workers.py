"""Run each answer in a process of its own, several at a time, within limits."""

import multiprocessing
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, NamedTuple

import psutil
import torch

from gentools.course.exercise import Verdict
from gentools.grading.attempt import Attempt, run_attempt

# A fork already has torch loaded, so it starts in milliseconds and not in seconds.
START = {"linux": "fork", "darwin": "forkserver"}.get(sys.platform, "spawn")
MOST_JOBS = 60  # Windows cannot wait for more
CORES = min(torch.get_num_threads(), MOST_JOBS)  # those that this process is allowed
GLANCE = 0.02  # seconds between looks at the clock and the memory


class Limits(NamedTuple):
    """For one answer."""

    seconds: float = 10
    megabytes: int = 400


class Worker:
    def __init__(self, attempt: Attempt, limits: Limits) -> None:
        context: Any = multiprocessing.get_context(START)
        if START == "forkserver":
            context.set_forkserver_preload([run_attempt.__module__])
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.pipe, theirs = context.Pipe(duplex=False)
        self._process = context.Process(
            target=run_attempt, args=(attempt, self._scratch.name, theirs)
        )
        self._process.start()
        theirs.close()
        self._watched, self._limits = psutil.Process(self._process.pid), limits
        self._began: tuple[float, int] | None = None  # the time and the memory at the start

    def verdict(self) -> Verdict | None:
        """None while it is still at work."""
        try:
            while self.pipe.poll():
                if (message := self.pipe.recv()) is not None:
                    return Verdict(*message)
                self._began = time.monotonic(), self._memory()
        except (EOFError, OSError):
            return Verdict(False, "Your code ended its process, or crashed it.")
        seconds, megabytes = self._limits
        if self._began and time.monotonic() - self._began[0] > seconds:
            return Verdict(
                False, f"It was still running after {seconds:g} seconds. Does a loop never end?"
            )
        if self._began and self._memory() - self._began[1] > megabytes * 10**6:
            return Verdict(False, f"It used more than {megabytes:,} MB of memory.")
        return None

    def _memory(self) -> int:
        with suppress(psutil.Error):
            return int(self._watched.memory_info().rss)
        return 0

    def stop(self) -> None:
        with suppress(psutil.Error):
            for child in self._watched.children(recursive=True):
                child.kill()
        self._process.kill()
        self._process.join()
        self.pipe.close()
        self._scratch.cleanup()


def verdicts(
    attempts: Sequence[Attempt], limits: Limits, jobs: int
) -> Iterator[tuple[int, Verdict]]:
    """Each attempt's number with its verdict, as they finish."""
    waiting = deque(enumerate(attempts))
    working: dict[int, Worker] = {}
    try:
        while waiting or working:
            while waiting and len(working) < jobs:
                number, attempt = waiting.popleft()
                working[number] = Worker(attempt, limits)
            wait([worker.pipe for worker in working.values()], GLANCE)
            for number, worker in list(working.items()):
                if (verdict := worker.verdict()) is not None:
                    working.pop(number).stop()
                    yield number, verdict
    finally:
        for worker in working.values():
            worker.stop()
