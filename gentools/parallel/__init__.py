"""Several processes that work as one, on one machine or many."""

from gentools.parallel.launch import join
from gentools.parallel.team import Team

__all__ = ["Team", "join"]
