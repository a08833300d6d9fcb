"""What the notebooks need in order to teach: checks, hints, and budgets that suit the machine."""

from gentools.course.checks import add_exercises, check, hint, require
from gentools.course.exercise import Exercise
from gentools.course.materials import cifar_or_stand_in, photo
from gentools.course.profiles import by_profile
from gentools.course.storage import runs_folder

__all__ = [
    "Exercise",
    "add_exercises",
    "by_profile",
    "check",
    "cifar_or_stand_in",
    "hint",
    "photo",
    "require",
    "runs_folder",
]
