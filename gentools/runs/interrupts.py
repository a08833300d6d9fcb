"""Ctrl-C, Jupyter's stop button and SIGTERM: none may stop a step or a save half way."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def _can_handle_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay any interrupt until the block ends, so that no state is left half changed."""
    received: set[int] = set()
    handlers = {}
    if _can_handle_signals():
        for number in signal.SIGINT, signal.SIGTERM:
            handlers[number] = signal.signal(number, lambda number, frame: received.add(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        for delayed in sorted(received, reverse=True):  # SIGTERM first, if both came
            signal.raise_signal(delayed)


@contextmanager
def before_termination(save: Callable[[], None]) -> Iterator[None]:
    """Inside the block, SIGTERM first calls `save`, and then does what it would have done."""
    if not _can_handle_signals():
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
        if _can_handle_signals() and signal.getsignal(signal.SIGTERM) is handle:
            signal.signal(signal.SIGTERM, before)
