"""A command that torchrun or srun may have started several times over."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout

from gentools.parallel import Team, join


@contextmanager
def as_team(device: str) -> Iterator[Team]:
    """Only the main process prints. Any process may still report an error."""
    with join(device) as team, nullcontext() if team.is_main else redirect_stdout(io.StringIO()):
        yield team
