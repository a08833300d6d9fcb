"""Users store scores as JSON. Format 2 keeps the keys of format 1, and what they could keep.

`score.json` was written by the commit fc9fb5b, for its bundled digit model, which has since been
replaced. `real-digits.json` was written by the commit cbefa04, for the samples of `scored_now`.
"""

import json
from pathlib import Path

import pytest

from gentools.data import Dataset
from gentools.evaluation import score

STORED = Path(__file__).parent / "stored"
SAMPLE_MEASURES = (
    "frechet",
    "kid",
    "inception_score",
    "precision",
    "recall",
    "nearest",
    "accuracy",
)


def stored(name):
    return json.loads((STORED / name).read_text())


def scored_now(digits, real):
    """Score the first 100 bundled digits, ten of each, as if a model had generated them."""
    return json.loads(score(digits[:100], real).to_json())


@pytest.mark.slow
def test_every_key_stays_and_the_floor_is_what_the_matched_floor_was(digits):
    then, now = stored("score.json"), scored_now(digits, digits)
    assert (then["format"], now["format"]) == (1, 2)
    assert {name: type(now[name]) for name in then} == {name: type(then[name]) for name in then}
    assert now["real"].keys() == then["real"].keys()
    for name in ("features", "n", "data", "shape", "reference_n", "floor_n"):
        assert now[name] == then[name]
    assert now["floor"] == now["matched_floor"] == pytest.approx(then["matched_floor"], rel=1e-3)


def test_the_measures_of_the_samples_are_unchanged(digits):
    then = stored("real-digits.json")
    now = scored_now(digits, Dataset(digits.items[4000:], digits.labels[4000:]))
    for name in (*SAMPLE_MEASURES, "matched_floor"):
        assert now[name] == pytest.approx(then[name], rel=1e-3), name
