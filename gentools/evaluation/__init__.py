"""Numbers that say how good samples are."""

from gentools.evaluation.digits import DigitScore, read_digits, score_digits
from gentools.evaluation.frechet import frechet_distance

__all__ = ["DigitScore", "frechet_distance", "read_digits", "score_digits"]
