"""Ctrl-C, Jupyter's stop button and SIGTERM: none may cut a step or a save in half."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def _hears_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back an interrupt until the block ends, so that no state is left half changed."""
    held: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if _hears_signals() else ()
    handlers = {n: signal.signal(n, lambda number, frame: held.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        for signalled in sorted(set(held), reverse=True):
            signal.raise_signal(signalled)


@contextmanager
def before_termination(save: Callable[[], None]) -> Iterator[None]:
    """Inside the block, SIGTERM first calls `save`, and then does what it would have done."""
    if not _hears_signals():
        yield
        return
    owner: int | None = os.getpid()  # a forked child inherits the handler, and must not save

    def handle(number: int, frame: object) -> None:
        try:
            if owner == os.getpid():
                save()
        finally:
            signal.signal(number, before)
            signal.raise_signal(number)

    before = signal.signal(signal.SIGTERM, handle) or signal.SIG_DFL
    try:
        yield
    finally:
        owner = None
        if _hears_signals() and signal.getsignal(signal.SIGTERM) is handle:
            signal.signal(signal.SIGTERM, before)
