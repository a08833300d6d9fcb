"""A command that torchrun or srun may have started in several processes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from gentools.parallel import Team, join


@contextmanager
def process_group(device: str) -> Iterator[Team]:
    """Join the other processes. Only the main one prints, but any may report an error."""
    with join(device) as team:
        if team.is_main:
            yield team
        else:
            with redirect_stdout(io.StringIO()):
                yield team
