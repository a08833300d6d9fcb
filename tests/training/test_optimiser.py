import pytest
import torch
from diffusers.optimization import get_scheduler
from hypothesis import given
from hypothesis import strategies as st

from gentools.models import make_network
from gentools.training.optimiser import DECAYS, make_adamw, rate_factor, scale_rates


def sgd(*rates):
    return torch.optim.SGD([{"params": torch.zeros(1), "lr": rate} for rate in rates])


@pytest.mark.parametrize("decay", ["cosine", "linear"])
def test_rates_match_diffusers(decay):
    optimiser = sgd(1.0)
    theirs = get_scheduler(decay, optimiser, num_warmup_steps=10, num_training_steps=100)
    for step in range(101):
        ours = rate_factor(step / 100, warmup=0.1, decay=decay, floor=0)
        assert ours == pytest.approx(theirs.get_last_lr()[0])
        optimiser.step()
        theirs.step()


def test_step_decay_drops_tenfold_twice():
    rates = [rate_factor(p, warmup=0, decay="step", floor=0) for p in (0, 0.49, 0.5, 0.74, 0.99)]
    assert rates == [1, 1, 0.1, 0.1, 0.01]


@given(st.floats(0, 3), st.sampled_from([0, 0.05, 1]), st.sampled_from(list(DECAYS)))
def test_the_rate_stays_between_floor_and_peak_and_ends_on_the_floor(progress, warmup, decay):
    assert 0.01 <= rate_factor(progress, warmup=warmup, decay=decay, floor=0.01) <= 1
    assert rate_factor(1 + progress, warmup=warmup, decay=decay, floor=0.01) == 0.01


def test_groups_keep_their_ratio():
    optimiser = sgd(0.1, 0.01)
    for factor in (0.0, 0.5, 1.0, 0.01):
        scale_rates(optimiser, factor)
        rates = [group["lr"] for group in optimiser.param_groups]
        assert rates == pytest.approx([0.1 * factor, 0.01 * factor])


def test_only_matrices_and_kernels_decay():
    network = make_network("unet-small", (1, 8, 8), 10)
    for parameter in network.parameters():
        parameter.data.fill_(1)
        parameter.grad = torch.zeros_like(parameter)
    make_adamw(network, lr=0.5, weight_decay=0.5).step()
    for name, parameter in network.named_parameters():
        spared = "bias" in name or "norm" in name or "label" in name
        assert (parameter == (1 if spared else 0.75)).all(), name
