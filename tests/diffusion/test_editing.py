import pytest
import torch
from torch.nn.functional import avg_pool2d, interpolate
from torch.testing import assert_close

from gentools.diffusion import (
    GaussianMixture,
    Guided,
    Inpainted,
    Measured,
    ddim,
    invert,
    make_schedule,
    slerp,
    trajectory,
)
from gentools.diffusion.editing import editing_grid
from gentools.diffusion.generation import SeededNoise
from gentools.evaluation import read_digits


@pytest.mark.parametrize("schedule", ["cosine", "flow"])
def test_inversion_comes_back_with_an_error_of_the_first_order(mixture, schedule):
    exact = mixture(make_schedule(schedule))
    x0 = torch.tensor([[-0.5, 0.2, 0.3], [0.7, -0.4, 1.0]], dtype=torch.float64)

    def error(steps):
        grid = exact.schedule.grid(steps)
        *_, last = ddim(exact, invert(exact, x0, grid), grid)
        return (last.x - x0).abs().max()

    assert error(200) < 0.02 and 3 < error(50) / error(200) < 5


def test_slerp_walks_a_quarter_circle_at_an_even_pace():
    a, b = 3 * torch.eye(2)
    shares = torch.linspace(0, 1, 7)
    angles = shares * torch.pi / 2
    assert_close(slerp(a, b, shares), 3 * torch.stack([angles.cos(), angles.sin()], dim=1))
    assert_close(slerp(a, a, shares), a.expand(7, 2))


def test_inpainting_keeps_what_is_known_and_fills_in_to_suit_it(mixture):
    exact = mixture(make_schedule("cosine"))
    known, keep = torch.tensor([0.5, 0.0, 1.3]), torch.tensor([True, False, True])
    *_, last = trajectory(Inpainted(exact, known, keep), (500, 3), steps=100)
    assert_close(last.x[:, keep], known[keep].expand(500, 2))
    assert abs(last.x[:, 1].mean() + 0.4) < 0.1  # the second blob's; over both it is -0.05


def test_guidance_acts_only_inside_its_interval(mixture):
    exact = mixture(make_schedule("flow"))  # whose time is the noise's share
    x, t, label = torch.randn(3, 3).double(), torch.tensor([0.3, 0.6, 0.9]), torch.zeros(3).long()
    plain, guided = exact(x, t, label)[0], Guided(exact, 3)(x, t, label)[0]
    expected = torch.stack([plain[0], guided[1], plain[2]])
    assert_close(Guided(exact, 3, (0.4, 0.8))(x, t, label)[0], expected)
    assert not torch.allclose(plain, guided)
    with pytest.raises(ValueError, match="interval"):
        Guided(exact, 3, (0.8, 0.4))


@pytest.mark.slow
@pytest.mark.parametrize("strength", [0.2, 0.5, 1.0])
def test_an_edit_takes_the_steps_that_diffusers_does(mixture, strength):
    from diffusers import DDIMScheduler

    exact, x0 = mixture(make_schedule("linear")), torch.randn(5, 3)
    theirs = DDIMScheduler(timestep_spacing="trailing", clip_sample=False)
    theirs.set_timesteps(10)
    times = theirs.timesteps[10 - int(10 * strength) :]
    x = theirs.add_noise(x0, SeededNoise(0, range(5))(x0), times[0])
    for t in times:
        x = theirs.step(exact(x, t)[1].float(), t, x).prev_sample
    *_, last = trajectory(exact, (5, 3), sampler="ddim", steps=10, start=x0, strength=strength)
    assert_close(last.x.float(), x, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("spacing", ["uniform", "karras"])
@pytest.mark.parametrize("name", ["cosine", "zero-snr", "flow", "edm"])
@pytest.mark.parametrize(
    ("steps", "strength"), [(1, 0.3), (1, 0.5), (1, 0.6), (2, 0.8), (20, 0.02), (20, 1e-5)]
)
def test_an_edit_with_too_few_steps_changes_its_start_and_depends_on_it(
    gaussian, name, spacing, steps, strength
):
    exact = gaussian(make_schedule(name), 1.0)

    def edited(start):
        options = {"steps": steps, "spacing": spacing, "start": start, "strength": strength}
        *_, last = trajectory(exact, start.shape, **options)
        return last.x

    start = torch.ones(4, 1)
    assert (edited(start) - start).abs().max() > 1e-4
    assert (edited(start) - edited(-start)).min() > 1e-3


def test_a_single_step_edits_from_the_time_that_the_strength_names():
    for strength in (0.1, 0.5, 0.6, 0.9):
        grid = editing_grid(make_schedule("flow"), 1, "uniform", strength)
        assert grid.tolist() == pytest.approx([strength])


def test_a_stronger_edit_moves_further_and_none_changes_nothing(pretrained, digits):
    def edited(strength, **options):
        start = digits.items[:6]
        return pretrained.sample(6, 8, start=start, strength=strength, steps=10, **options)[0]

    moved = [(edited(each) - digits[:6][0]).square().mean() for each in (0, 0.3, 0.9)]
    assert 0 == moved[0] < moved[1] < moved[2]
    assert_close(edited(0.3, batch_size=4), edited(0.3), atol=1e-3, rtol=0)
    with pytest.raises(ValueError, match="from 0 to 1"):
        edited(float("nan"))
    with pytest.raises(ValueError, match="something to start from"):
        pretrained.sample(1, strength=0.5)
    with pytest.raises(ValueError, match="start needs"):
        pretrained.sample(1, start=torch.zeros(1, 3, 28, 28))


@pytest.mark.slow
@pytest.mark.parametrize("schedule", ["cosine", "flow", "edm"])
def test_a_measurement_of_a_gaussian_gives_its_exact_posterior(schedule):
    """Of N(0, I), told that x1 + x2 is 2 and x3 is -1."""
    prior = GaussianMixture(make_schedule(schedule), torch.zeros(1, 4).double(), std=1.0)
    rows = torch.tensor([[0.5**0.5, 0.5**0.5, 0, 0], [0, 0, 1, 0]])
    told = Measured(prior, lambda x: x @ rows.T.to(x), torch.tensor([[2**0.5, -1]]))
    grid = prior.schedule.grid(200, "karras")
    *_, last = ddim(
        told,
        torch.hypot(*prior.schedule.alpha_sigma(grid[0])) * torch.randn(4000, 4).double(),
        grid,
    )
    assert_close(last.x.mean(dim=0).float(), torch.tensor([1.0, 1, -1, 0]), atol=0.06, rtol=0)
    assert_close(last.x.T.cov().float(), torch.eye(4) - rows.T @ rows, atol=0.08, rtol=0)


@pytest.mark.slow
def test_shrunken_digits_are_restored_as_the_digits_that_they_were(pretrained, digits):
    def shrink(x):
        return avg_pool2d(x, 4)

    x0, label = digits[:20]
    told = Measured(pretrained.denoiser, shrink, shrink(x0))
    *_, last = trajectory(told, x0.shape, sampler="renoise")
    assert (last.x - x0).square().mean() < (interpolate(shrink(x0), 28) - x0).square().mean()
    assert (read_digits(last.x.clamp(-1, 1)) == label).sum() >= 15
    with pytest.raises(ValueError, match="measure gives"):
        next(trajectory(Measured(pretrained.denoiser, shrink, x0), x0.shape))
