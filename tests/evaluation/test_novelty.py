import pytest
import torch

from gentools.course.sweep import NEAR, bundled_sweep
from gentools.data import Dataset
from gentools.evaluation.novelty import novelty


def greys(*levels):
    return torch.tensor(levels, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 1, 4, 4)


def test_copies_twins_and_loners_are_told_apart():
    found, neighbours = novelty(greys(2, 3, 100, 104, 180), Dataset(greys(0, 250)))
    assert found.to_training.tolist() == [2, 3, 100, 104, 70]
    assert found.to_sample.tolist() == [1, 1, 4, 4, 76]
    assert found.fractions(10) == {"memorised": 0.4, "spurious": 0.4, "new": 0.2}
    assert neighbours[4, :, 0, 0, 0].tolist() == [180, 250, 104]
    with pytest.raises(ValueError, match="at least 2"):
        novelty(greys(1), Dataset(greys(0)))


def test_the_bundled_sweep_goes_from_copying_to_inventing():
    first, *_, last = (trial.novelty.fractions(NEAR) for trial in bundled_sweep().values())
    assert first["memorised"] > 0.9 and last["new"] > 0.8
