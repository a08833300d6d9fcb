"""What the notebooks need in order to teach: checks, hints, and budgets that suit the machine."""

from gentools.course.checks import check, hint
from gentools.course.profiles import by_profile

__all__ = ["by_profile", "check", "hint"]
