"""Measures of sample quality, each reported beside the same measure of real pictures.

`score` and `score_model`, in `scoring.py`, compute all the measures at once. The measures
themselves are in `metrics.py`.
"""

from gentools.evaluation.classifiers import digit_features, read_digits
from gentools.evaluation.metrics import (
    frechet_distance,
    inception_score,
    kernel_distance,
    precision_recall,
)
from gentools.evaluation.novelty import nearest_real
from gentools.evaluation.report import Score
from gentools.evaluation.scoring import score, score_model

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
    "score_model",
]
