"""Samplers against exact solutions."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gentools._places import PACKAGE
from gentools.diffusion import (
    SAMPLERS,
    GaussianMixture,
    TrainingSet,
    ddim,
    ddpm,
    dpmpp,
    heun,
    make_schedule,
    trajectory,
)
from gentools.diffusion.generation import sampler_options
from gentools.diffusion.schedules import SCHEDULES

# `renoise` loses variety by design, so its samples do not have the distribution of the data.
SOLVERS = [name for name in SAMPLERS if name != "renoise"]


def path(states):
    return torch.stack([state.x for state in states])


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "order"), [(ddim, 1), (heun, 2), (dpmpp, 2)])
@pytest.mark.parametrize(
    ("name", "spacing"),
    [("edm", "karras"), ("flow", "karras"), ("linear", "quadratic"), ("cosine", "karras")],
)
def test_order_of_convergence(gaussian, name, spacing, sampler, order):
    """For Gaussian data the exact path keeps x in proportion to its standard deviation."""
    schedule, std = make_schedule(name, 100_000), 0.5

    def error(steps):
        grid = schedule.grid(steps, spacing)
        alpha, sigma = schedule.alpha_sigma(grid[0])
        x = torch.hypot(alpha * std, sigma).view(1, 1)
        return abs(path(sampler(gaussian(schedule, std), x, grid))[-1].item() - std)

    assert math.log2(error(50) / error(100)) == pytest.approx(order, abs=0.2)


@pytest.mark.parametrize("sampler", [ddim, heun, dpmpp])
@pytest.mark.parametrize("name", SCHEDULES)
def test_with_the_true_noise_each_state_is_the_forward_process(name, sampler):
    schedule = make_schedule(name)
    x0, eps = torch.randn(2, 1, 5, dtype=torch.float64)
    grid = schedule.grid(13)
    forward = torch.stack([*(schedule.add_noise(x0, eps, t) for t in grid), x0])
    states = sampler(TrainingSet(schedule, x0), forward[0], grid)
    assert_close(path(states), forward[1:], atol=1e-5, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_perfect_networks_of_every_target_take_the_same_path(mixture, oracle, sampler):
    exact = mixture(make_schedule("linear"))
    expected = path(trajectory(exact, (8, 3), sampler=sampler))
    for target in ("noise", "x0", "v", "flow"):
        found = path(trajectory(oracle(exact, target), (8, 3), sampler=sampler))
        assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("variance", ["small", "large"])
def test_ddpm_is_algorithm_2_to_the_letter(mixture, variance):
    exact = mixture(make_schedule("linear", 50))
    betas, alpha_bar = exact.schedule.betas, exact.schedule.alpha_bar
    x = start = torch.randn(4, 3, dtype=torch.float64)
    torch.manual_seed(1)
    for t in reversed(range(50)):
        _, eps = exact(x, torch.tensor(t))
        x = (x - betas[t] / (1 - alpha_bar[t]).sqrt() * eps) / (1 - betas[t]).sqrt()
        if t > 0:
            shrink = (1 - alpha_bar[t - 1]) / (1 - alpha_bar[t]) if variance == "small" else 1
            x = x + (shrink * betas[t]).sqrt() * torch.randn_like(x)
    torch.manual_seed(1)
    assert_close(path(ddpm(exact, start, exact.schedule.grid(50), variance=variance))[-1], x)


@pytest.mark.slow
@pytest.mark.parametrize("name", SCHEDULES)
def test_the_large_variance_is_exact_for_standard_normal_data(gaussian, name):
    schedule = make_schedule(name)
    exact = gaussian(schedule, 1.0)
    states = path(trajectory(exact, (5000, 1), sampler="ddpm", variance="large", steps=4))
    expected = torch.hypot(*schedule.alpha_sigma(schedule.grid(4)[1:])).float()
    assert_close(states[:-1].std(dim=(1, 2)), expected, rtol=0.04, atol=0)


@pytest.mark.parametrize("name", SCHEDULES)
def test_ddim_at_eta_1_is_ddpm(mixture, name):
    exact = mixture(make_schedule(name))
    expected = path(trajectory(exact, (8, 3), sampler="ddpm"))
    found = path(trajectory(exact, (8, 3), sampler="ddim", eta=1))
    assert_close(found, expected, atol=1e-4, rtol=1e-5)


@pytest.mark.extended
def test_zero_terminal_snr_stays_finite_at_every_step_count(mixture, oracle):
    denoiser = oracle(mixture(make_schedule("zero-snr")), "v")
    for steps in range(1, 101):
        states = trajectory(denoiser, (2, 3), sampler="ddim", eta=1, steps=steps)
        assert path(states).isfinite().all()


@pytest.mark.slow
@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("name", SCHEDULES)
def test_any_grid_gives_bounded_samples(mixture, name, sampler):
    exact = mixture(make_schedule(name))
    for spacing in ("uniform", "quadratic", "karras"):
        for steps in (1, 2, 3, 4, 5, 7, 13):
            states = path(trajectory(exact, (16, 3), sampler=sampler, steps=steps, spacing=spacing))
            assert len(states) == steps and states[-1].abs().max() < 12, (spacing, steps)


@pytest.mark.extended
@pytest.mark.parametrize("sampler", SOLVERS)
@pytest.mark.parametrize("name", SCHEDULES)
def test_samples_have_the_distribution_of_the_data_and_are_not_clipped(name, sampler):
    means, weights = torch.tensor([[-2.0], [3.0]]), torch.tensor([0.25, 0.75])
    exact = GaussianMixture(make_schedule(name), means, 0.3, weights)
    *_, (x, _) = trajectory(exact, (1500, 1), sampler=sampler, steps=60, spacing="karras")
    right = x[x > 0.5]
    assert len(right) / len(x) == pytest.approx(0.75, abs=0.04)
    assert (right.mean(), right.std()) == pytest.approx((3, 0.3), abs=0.05)


@given(
    st.sampled_from(list(SAMPLERS)), st.integers(-5, 2**70), st.integers(0, 5), st.integers(1, 3)
)
def test_a_sample_depends_on_its_seed_and_index_alone(mixture, sampler, seed, first, n):
    exact = mixture(make_schedule("cosine"))
    whole = path(trajectory(exact, (8, 3), sampler=sampler, steps=4, seed=seed))
    part = path(trajectory(exact, (n, 3), sampler=sampler, steps=4, seed=seed, first_index=first))
    assert_close(part, whole[:, first : first + n], atol=1e-4, rtol=0)


def test_neighbouring_seeds_share_no_sample(mixture):
    exact = mixture(make_schedule("cosine"))
    first_states = [next(trajectory(exact, (50, 3), seed=seed)).x for seed in (0, 1, -1, 2**32)]
    assert len(torch.cat(first_states).unique(dim=0)) == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "euler"}, "ddpm, ddim, heun, dpmpp"),
        ({"spacing": "log"}, "uniform, quadratic, karras"),
        ({"sampler": "heun", "eta": 0.5}, "eta belongs"),
        ({"sampler": "ddpm", "eta": 0}, "eta belongs to the sampler 'ddim' or 'dpmpp'"),
        ({"sampler": "ddim", "variance": "small"}, "variance belongs"),
        ({"sampler": "ddpm", "variance": "learned"}, "no learned variance"),
        ({"sampler": "ddim", "churn": 1}, "takes no churn"),
        ({"sampler": "ddim", "eta": 2}, "from 0 to 1"),
        ({"sampler": "ddim", "variance": "large"}, "variance belongs"),
        ({"sampler": "ddpm", "variance": "huge"}, "small, large"),
    ],
)
def test_bad_options_are_refused(mixture, options, message):
    with pytest.raises(ValueError, match=message):
        next(trajectory(mixture(make_schedule("flow")), (1, 3), **options))


def test_the_options_of_a_sampler_follow_from_its_signature(mixture, monkeypatch):
    def constant(denoiser, x, grid, label, eta=1.0, offset=0.0):
        return torch.full_like(x, eta + offset)

    def result(**options):
        *_, last = trajectory(mixture(make_schedule("flow")), (1, 1), sampler="constant", **options)
        return last.x.item()

    monkeypatch.setitem(SAMPLERS, "constant", constant)
    assert (result(), result(eta=0), result(offset=2)) == (1, 0, 3)
    with pytest.raises(ValueError, match="offset belongs to the sampler 'constant', not to 'ddim'"):
        trajectory(mixture(make_schedule("flow")), (1, 3), sampler="ddim", offset=2)


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_manual_has_a_row_with_the_samplers_options(name):
    lines = (PACKAGE.parent / "docs/diffusion.md").read_text(encoding="utf-8").splitlines()
    (row,) = [line for line in lines if line.startswith(f"| `{name}` |")]
    assert all(f"`{option}`" in row for option in sampler_options(SAMPLERS[name]))


def test_a_rising_grid_is_refused(mixture):
    with pytest.raises(ValueError, match="decreasing"):
        next(ddim(mixture(make_schedule("linear")), torch.zeros(1, 3), torch.arange(5)))
