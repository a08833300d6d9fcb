import numpy as np
import pytest
import scipy.linalg
import torch
from torch_fidelity.metric_prc import prc_features_to_metric

from gentools.evaluation import frechet_distance, inception_score, kernel_distance, precision_recall


def test_a_case_small_enough_to_do_on_paper():
    a, b = torch.tensor([[0.0], [2.0]]), torch.tensor([[1.0], [5.0]])
    assert frechet_distance(a, b) == pytest.approx(6)


def test_it_matches_scipys_matrix_square_root():
    a, b = (torch.randn(200, 6).double() @ torch.randn(6, 6).double() + k for k in (0, 1))
    p, q = np.cov(a.T), np.cov(b.T)
    trace = np.trace(p + q - 2 * scipy.linalg.sqrtm(p @ q).real)
    assert frechet_distance(a, b) == pytest.approx((a.mean(0) - b.mean(0)).square().sum() + trace)


def test_a_set_is_no_distance_from_itself_whatever_was_scored_before():
    a = 10 * torch.randn(300, 64)
    assert frechet_distance(a, a + 1) == pytest.approx(64)
    assert 0 <= frechet_distance(a, a) < 1e-4


def test_a_set_too_small_for_its_covariance_is_refused_by_name():
    with pytest.raises(ValueError, match="at least 2"):
        frechet_distance(torch.randn(1, 4), torch.randn(9, 4))
    with pytest.raises(ValueError, match="the first set has 4"):
        frechet_distance(torch.randn(4, 4), torch.randn(9, 4))
    with pytest.raises(ValueError, match="the second set has 3"):
        frechet_distance(torch.randn(9, 4), torch.randn(3, 4))
    assert frechet_distance(torch.randn(5, 4), torch.randn(5, 4)) > 0


def test_the_kernel_distance_is_the_unbiased_estimate_and_leaves_the_generator_alone():
    a, b = torch.randn(30, 5).double(), torch.randn(30, 5).double() + 1
    aa, bb, ab = ((x @ y.T / 5 + 1) ** 3 for x, y in [(a, a), (b, b), (a, b)])
    apart = ~torch.eye(30, dtype=torch.bool)
    before = torch.get_rng_state()
    assert kernel_distance(a, b) == pytest.approx(float((aa + bb)[apart].mean() - 2 * ab.mean()))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_inception_score_counts_the_classes_seen_with_confidence():
    assert inception_score(50 * torch.eye(7)[torch.arange(40) % 4]) == pytest.approx(4)
    assert inception_score(torch.zeros(40, 7)) == pytest.approx(1)


def test_precision_and_recall_match_torch_fidelity():
    samples, real = 0.7 * torch.randn(1200, 4) + 0.5, torch.randn(1100, 4)
    theirs = prc_features_to_metric(samples, real, verbose=False)
    expected = theirs["precision"], theirs["recall"]
    assert precision_recall(samples, real) == pytest.approx(expected, abs=2e-3)


def test_dropping_a_cluster_costs_recall_and_inventing_one_costs_precision():
    one, two = torch.randn(400, 2), torch.randn(400, 2) + 30 * (torch.arange(400) % 2)[:, None]
    assert precision_recall(one, two) == pytest.approx((1, 0.5), abs=0.06)
    assert precision_recall(two, one) == pytest.approx((0.5, 1), abs=0.06)
