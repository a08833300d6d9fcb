import pytest
import torch
from scipy.spatial.distance import cdist

from gentools.evaluation import nearest_real


def test_it_matches_scipy(digits):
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
