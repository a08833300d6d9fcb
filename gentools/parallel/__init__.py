"""Train and sample with several processes, on one machine or on many."""

from gentools.parallel.launch import join
from gentools.parallel.team import Team

__all__ = ["Team", "join"]
