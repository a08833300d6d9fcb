"""Numbers that say how good samples are, each beside what real pictures score."""

from gentools.evaluation.classifiers import digit_features, read_digits
from gentools.evaluation.metrics import (
    frechet_distance,
    inception_score,
    kernel_distance,
    precision_recall,
)
from gentools.evaluation.nearest import nearest_real
from gentools.evaluation.report import Score
from gentools.evaluation.scoring import score

__all__ = [
    "Score",
    "digit_features",
    "frechet_distance",
    "inception_score",
    "kernel_distance",
    "nearest_real",
    "precision_recall",
    "read_digits",
    "score",
]
