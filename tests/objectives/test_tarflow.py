"""The flow against autograd, quadrature and exact densities."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd.functional import jacobian
from torch.distributions import MultivariateNormal, Normal
from torch.testing import assert_close

from gentools.course.inputs import perturbed
from gentools.data import Dataset
from gentools.models.flow import FlowNetwork
from gentools.objectives.tarflow import TarFlow
from gentools.training import Training

# Points, signals and pictures. Most have a side that the patches do not divide.
SHAPES = st.lists(st.integers(1, 5), min_size=1, max_size=3).map(tuple)
FLOWS = given(shape=SHAPES, blocks=st.integers(1, 3))
FEW = settings(max_examples=12)


def flow_for(shape, blocks=2, **options):
    torch.manual_seed(0)
    network = FlowNetwork(shape, 3, across=3, blocks=blocks, width=32, layers=2)
    return perturbed(TarFlow(network, **options)).double()


def items(shape, n=3):
    return torch.randn(n, *shape, dtype=torch.float64), torch.arange(n) % 4 - 1


@FEW
@FLOWS
def test_the_inverse_undoes_the_forward_pass(shape, blocks):
    flow, (y, label) = flow_for(shape, blocks), items(shape)
    z, _ = flow.encode(y, label)
    assert not torch.allclose(z.square().sum(), y.square().sum())
    assert_close(flow.decode(z, label), y)


@FEW
@FLOWS
def test_the_density_is_the_one_that_autograd_gives(shape, blocks):
    flow, (y, label) = flow_for(shape, blocks), items(shape, 1)
    z, log_det = flow.encode(y, label)
    real = z.flatten() != 0  # the rest is padding
    slopes = jacobian(lambda y: flow.encode(y, label)[0].flatten()[real], y, vectorize=True)
    assert_close(log_det[0], slopes.flatten(1).slogdet().logabsdet)
    assert_close(
        flow.log_prob(y, label), Normal(0, 1.0).log_prob(z.flatten()[real]).sum() + log_det
    )


def test_a_density_in_the_plane_integrates_to_one():
    flow, side = flow_for((2,), 3), torch.linspace(-12, 12, 121, dtype=torch.float64)
    with torch.no_grad():
        density = flow.log_prob(grid := torch.cartesian_prod(side, side)).exp()
    assert density.sum() * 0.2**2 == pytest.approx(1, abs=1e-4)
    assert (density - Normal(0, 1.0).log_prob(grid).sum(dim=1).exp()).abs().max() > 0.02


@pytest.mark.parametrize("guidance", [1, 2.5])
def test_the_cache_changes_no_result(guidance):
    flow, label = flow_for((2, 5, 6)), torch.tensor([0, 2])
    noise = z = flow.encode(items((2, 5, 6), 2)[0])[0].detach()
    for block in reversed(flow.network.blocks):
        z = z.flip(1)
        for i in range(z.shape[1]):
            ways = zip(block(z, label), block(z, None), strict=True)
            mu, alpha = (guidance * told - (guidance - 1) * untold for told, untold in ways)
            z[:, i] = (z * alpha.exp() + mu)[:, i].detach()
    assert_close(flow.decode(noise, label, guidance), flow.network.patches.join(z))


def test_noise_in_the_padding_does_not_reach_a_sample():
    flow = flow_for((1, 5, 5), 3)
    z, _ = flow.encode(items((1, 5, 5))[0])
    assert (z == 0).any()
    assert_close(flow.decode(z + 5 * (z == 0)), flow.decode(z))


def test_denoising_is_the_posterior_mean():
    """An untrained flow is standard normal, as is data of variance 0.64 with noise of 0.36."""
    flow = TarFlow(FlowNetwork((4,), across=4, blocks=2, width=32, layers=1), noise_std=0.6)
    y = torch.randn(5, 4)
    with torch.no_grad():
        assert_close(flow.denoise(y), 0.64 * y)


@pytest.mark.parametrize(("noise_std", "spread"), [(0.3, 0.3), (0, 2 / 255 / 12**0.5)])
def test_the_noise_is_gaussian_or_else_fills_one_grey_level(noise_std, spread):
    noise = flow_for((2,), noise_std=noise_std).draw({"x": torch.zeros(9999, 2)})["noise"]
    assert noise.std() == pytest.approx(spread, rel=0.03) and abs(noise.mean()) < spread / 30
    assert (noise.abs().max() <= 1 / 255) == (noise_std == 0)


@pytest.mark.slow
def test_it_learns_a_gaussian_whose_entropy_is_known():
    truth = MultivariateNormal(torch.tensor([1.0, -0.5]), torch.tensor([[1, 0.6], [0.6, 0.5]]))
    training = Training(
        Dataset(truth.sample((9999,))), objective="tarflow", steps=150, batch_size=128
    )
    list(training)
    flow, fresh = training.model.objective.cpu(), truth.sample((5000,))
    divergence = (truth.log_prob(fresh) - flow.log_prob(fresh)).mean()
    assert -0.005 < divergence < 0.02
    assert_close(training.model.sample(2000)[0].T.cov(), truth.covariance_matrix, atol=0.12, rtol=0)
