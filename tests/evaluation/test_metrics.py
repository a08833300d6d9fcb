import numpy as np
import pytest
import scipy.linalg
import torch

from gentools.evaluation import frechet_distance


def test_a_case_small_enough_to_do_on_paper():
    a, b = torch.tensor([[0.0], [2.0]]), torch.tensor([[1.0], [5.0]])
    assert frechet_distance(a, b) == pytest.approx(6)


def test_it_matches_scipys_matrix_square_root():
    a, b = (torch.randn(200, 6).double() @ torch.randn(6, 6).double() + k for k in (0, 1))
    p, q = np.cov(a.T), np.cov(b.T)
    spread = np.trace(p + q - 2 * scipy.linalg.sqrtm(p @ q).real)
    assert frechet_distance(a, b) == pytest.approx((a.mean(0) - b.mean(0)).square().sum() + spread)


def test_a_set_is_no_distance_from_itself_whatever_was_scored_before():
    a = 10 * torch.randn(300, 64)
    assert frechet_distance(a, a + 1) == pytest.approx(64)
    assert 0 <= frechet_distance(a, a) < 1e-4


def test_too_few_samples_are_refused_or_warned_of():
    with pytest.raises(ValueError, match="at least 2"):
        frechet_distance(torch.randn(1, 4), torch.randn(9, 4))
    with pytest.warns(UserWarning, match="3 samples"):
        frechet_distance(torch.randn(3, 4), torch.randn(9, 4))
