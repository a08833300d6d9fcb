import pytest
import torch
from torch.testing import assert_close

from gentools.diffusion import Guided, Inpainted, ddim, invert, make_schedule, slerp, trajectory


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
