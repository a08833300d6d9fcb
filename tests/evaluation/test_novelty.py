import pytest
import torch
from scipy.spatial.distance import cdist

from gentools.course.sweep import NEAR, bundled_sweep
from gentools.data import Dataset
from gentools.evaluation import nearest_real
from gentools.evaluation.novelty import novelty


def test_the_nearest_picture_matches_scipy(digits):
    images = digits.items[:20].flip(3)
    theirs = torch.from_numpy(cdist(images.flatten(1), digits.items.flatten(1)) / 28).min(dim=1)
    distance, index = nearest_real(images, digits)
    assert torch.equal(index, theirs.indices)
    assert distance.tolist() == pytest.approx(theirs.values.tolist())


def test_a_copy_is_at_exactly_zero_unless_its_original_is_excluded(digits):
    rows = torch.tensor([3, 4999])
    distance, index = nearest_real(digits[rows][0], digits)
    assert distance.tolist() == [0, 0] and torch.equal(index, rows)
    assert nearest_real(digits[rows][0], digits, excluding=rows)[0].min() > 10


def greys(*levels):
    return torch.tensor(levels, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 1, 4, 4)


def test_memorised_spurious_and_new_samples_are_told_apart():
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
