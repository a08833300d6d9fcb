"""Runs each answer in a separate process, several at a time, with limits on time and memory.

The time limit counts the time for which a process computes or sleeps. It does not count the time
for which it waits for a core, so a busy machine does not change any mark.
"""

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
from gentools_classroom.marking.attempt import ANSWERING, Attempt, run_attempt

# A forked process already has torch loaded, so it starts in milliseconds and not in seconds.
START_METHOD = {"linux": "fork", "darwin": "forkserver"}.get(sys.platform, "spawn")
MOST_JOBS = 60  # Windows cannot wait for more processes at once.
DEFAULT_JOBS = min(torch.get_num_threads(), MOST_JOBS)  # torch counts the cores that it may use.

POLL_SECONDS = 0.02  # How often the time and the memory of each process are read.
STALL_SECONDS = 120  # A process that makes no progress for this long is given up.
SET_UP_FACTOR = 3  # The set-up gets more time, because importing a library may be slow.
KILLED = -9  # The exit code of a process that the system killed, for example to free memory.


class Limits(NamedTuple):
    """The time and the memory that one answer may use."""

    seconds: float = SECONDS
    megabytes: int = 400


class _Usage(NamedTuple):
    seconds: float = 0.0
    memory: int = 0  # Bytes.


class Worker:
    """A process that runs one attempt. It starts at once."""

    def __init__(self, attempt: Attempt, limits: Limits, start_method: str) -> None:
        context: Any = multiprocessing.get_context(start_method)
        if start_method == "forkserver":
            context.set_forkserver_preload([run_attempt.__module__, "torch._dynamo"])
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.pipe, sending_end = context.Pipe(duplex=False)
        self._process = context.Process(
            target=run_attempt, args=(attempt, self._scratch.name, sending_end)
        )
        self._process.start()
        sending_end.close()

        self._limits = limits
        self._monitor = psutil.Process(self._process.pid)
        self._stage: str | None = None  # It is None until the student's code starts to run.
        self._usage = _Usage()
        self._usage_before_stage = _Usage()
        self._seconds_asleep = 0.0
        self._last_poll = time.monotonic()
        self._last_progress = self._last_poll

    def poll(self) -> Mark | None:
        """Return the mark, or None if the process is still running within its limits."""
        self._measure()
        try:
            while self.pipe.poll():
                message = self.pipe.recv()
                if isinstance(message, Mark):
                    return message
                self._stage = message
                self._usage_before_stage = self._usage
        except (EOFError, OSError):
            return self._mark_for_early_exit()

        if self._last_poll - self._last_progress > STALL_SECONDS + self._limits.seconds:
            return Mark(0, "Its process stalled.", judged=False)
        if self._stage is None:
            return None
        return self._mark_for_exceeded_limit()

    def stop(self) -> None:
        """End the process and any that it started, and delete its scratch folder."""
        with suppress(psutil.Error):
            for child in self._monitor.children(recursive=True):
                child.kill()
        self._process.kill()
        self._process.join()
        self.pipe.close()
        self._scratch.cleanup()

    def _measure(self) -> None:
        now = time.monotonic()
        since_last_poll = now - self._last_poll
        self._last_poll = now
        with suppress(psutil.Error), self._monitor.oneshot():
            if self._monitor.status() == psutil.STATUS_SLEEPING:
                # A long gap between polls is this process's delay, and not the answer's.
                self._seconds_asleep += min(since_last_poll, 5 * POLL_SECONDS)
            cpu = self._monitor.cpu_times()
            seconds = self._seconds_asleep + cpu.user + cpu.system
            if seconds > self._usage.seconds:
                self._last_progress = now
            self._usage = _Usage(seconds, self._monitor.memory_info().rss)

    def _mark_for_early_exit(self) -> Mark:
        self._process.join(timeout=1)
        if self._process.exitcode == KILLED or self._stage is None:
            return Mark(0, "Its process was stopped from outside, or failed.", judged=False)
        return Mark(0, "Your code ended its process, or crashed it.")

    def _mark_for_exceeded_limit(self) -> Mark | None:
        """A limit that is exceeded during the set-up may not be the student's fault."""
        is_answering = self._stage == ANSWERING
        if is_answering:
            subject = "It"
            seconds = self._limits.seconds
        else:
            subject = "The code that it needs from other cells"
            seconds = self._limits.seconds * SET_UP_FACTOR
        megabytes = self._limits.megabytes

        if self._usage.seconds - self._usage_before_stage.seconds > seconds:
            problem = f"was still running after {seconds:g} seconds. Does a loop never end?"
        elif self._usage.memory - self._usage_before_stage.memory > megabytes * 10**6:
            problem = f"used more than {megabytes:,} MB of memory."
        else:
            return None
        return Mark(0, f"{subject} {problem}", judged=is_answering)


def run_attempts(
    attempts: Collection[Attempt], limits: Limits, jobs: int
) -> Iterator[tuple[Attempt, Mark]]:
    """Run up to `jobs` attempts at a time, and yield each with its mark as soon as it finishes."""
    start_method = START_METHOD
    if start_method == "fork" and torch.cuda.is_initialized():  # CUDA does not survive a fork.
        start_method = "forkserver"
    if start_method == "fork":
        _prepare_before_forking(attempts)

    waiting = deque(attempts)
    running: dict[Attempt, Worker] = {}
    try:
        while waiting or running:
            if waiting and len(running) < jobs:
                attempt = waiting.popleft()
                running[attempt] = Worker(attempt, limits, start_method)
            can_start_more = bool(waiting) and len(running) < jobs
            if not can_start_more:
                wait([worker.pipe for worker in running.values()], POLL_SECONDS)
            for attempt, worker in list(running.items()):
                mark = worker.poll()
                if mark is not None:
                    running.pop(attempt).stop()
                    yield attempt, mark
    finally:
        for worker in running.values():
            worker.stop()


def _prepare_before_forking(attempts: Collection[Attempt]) -> None:
    """Load the labs of these attempts and run their solutions once, for all the forks to inherit.

    Threads do not survive a fork. So this must start none, neither for the CPU nor for a GPU.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
            for attempt in {each.of_solution for each in attempts}:
                attempt.exercise.prepare(attempt.seed)
    finally:
        torch.set_num_threads(threads)
