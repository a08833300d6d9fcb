import pytest
import torch


@pytest.fixture(scope="session")
def perturbed():
    """Adds noise to every parameter, so that layers which start at zero have an effect."""

    @torch.no_grad()
    def perturb(module):
        for parameter in module.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
        return module

    return perturb
