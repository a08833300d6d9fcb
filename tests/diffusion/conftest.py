import pytest
import torch

from gentools.diffusion import GaussianMixture, NetworkDenoiser


class Oracle(torch.nn.Module):
    """A perfect network for a DDPM schedule, with each target written out from its paper."""

    def __init__(self, exact, target, error):
        super().__init__()
        self.exact, self.target, self.error = exact, target, error

    def forward(self, x, time, label):
        alpha_bar = self.exact.schedule.alpha_bar[time.long()].to(x)[:, None]
        x0, eps = self.exact(x, time)
        v = alpha_bar.sqrt() * eps - (1 - alpha_bar).sqrt() * x0
        return {"noise": eps, "x0": x0, "v": v, "flow": eps - x0}[self.target] + self.error


@pytest.fixture
def oracle():
    def make(exact, target, error=0.0):
        return NetworkDenoiser(Oracle(exact, target, error), exact.schedule, target)

    return make


@pytest.fixture(scope="session")
def mixture():
    """Two overlapping blobs, one beyond [-1, 1]: a denoiser that is far from linear."""
    means = torch.tensor([[-0.6, 0.3, 0.1], [0.5, -0.4, 1.3]], dtype=torch.float64)
    return lambda schedule: GaussianMixture(schedule, means, std=0.3)


@pytest.fixture(scope="session")
def gaussian():
    return lambda schedule, std: GaussianMixture(schedule, torch.zeros(1, 1).double(), std)
