"""Let a piece of work finish before Ctrl-C, or Jupyter's stop button, takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back an interrupt until the block ends, so that no state is left half changed."""
    if threading.current_thread() is not threading.main_thread():  # only it is ever interrupted
        yield
        return
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, frame: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
