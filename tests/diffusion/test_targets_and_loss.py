import pytest
import torch
from diffusers import DDPMScheduler, EDMEulerScheduler
from diffusers.training_utils import compute_snr
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gentools.diffusion import NetworkDenoiser, diffusion_loss, make_schedule
from gentools.diffusion.targets import TARGETS


class Squash(torch.nn.Module):
    def forward(self, x, time, label):
        return x.tanh()


@given(st.sampled_from(list(TARGETS)), st.floats(0.01, 1), st.floats(0.01, 80))
def test_solving_recovers_data_and_noise(name, alpha, sigma):
    alpha, sigma = torch.tensor([alpha, sigma], dtype=torch.float64)
    x0, eps = torch.randn(2, 5, dtype=torch.float64)
    target = TARGETS[name](alpha, sigma)
    out = target.a * x0 + target.b * eps
    assert_close(target.solve(alpha * x0 + sigma * eps, out, alpha, sigma), (x0, eps))


@pytest.mark.parametrize("sigma", [0.01, 0.5, 80.0])
def test_edm_preconditioning_matches_diffusers(sigma):
    theirs, sigma, x = EDMEulerScheduler(), torch.tensor(sigma), torch.randn(4, 3)
    out = theirs.precondition_inputs(x, sigma).tanh()
    x0, _ = NetworkDenoiser(Squash(), make_schedule("edm"), "edm")(x, sigma)
    assert_close(x0, theirs.precondition_outputs(x, out, sigma))


@pytest.mark.parametrize("min_snr", [None, 5.0])
@pytest.mark.parametrize("target", ["noise", "x0", "v"])
def test_loss_matches_one_built_from_diffusers(target, min_snr):
    theirs = DDPMScheduler()
    x0, eps = torch.randn(2, 4, 2, 3, 3)
    t = torch.tensor([20, 100, 500, 999])
    wanted = {"noise": eps, "x0": x0, "v": theirs.get_velocity(x0, eps, t)}[target]
    expected = (theirs.add_noise(x0, eps, t).tanh() - wanted).square().mean((1, 2, 3))
    if min_snr:
        snr = compute_snr(theirs, t)
        expected *= snr.clamp(max=min_snr) / {"noise": snr, "x0": 1, "v": snr + 1}[target]

    denoiser = NetworkDenoiser(Squash(), make_schedule("linear"), target)
    loss = diffusion_loss(denoiser, x0, eps, t, min_snr=min_snr)
    assert_close(loss, expected, rtol=1e-4, atol=0)


def test_flow_loss_is_the_error_in_the_straight_line_velocity():
    x0, eps = torch.randn(2, 4, 3)
    t = torch.tensor([0.1, 0.4, 0.8, 1.0])
    expected = (x0.lerp(eps, t[:, None]).tanh() - (eps - x0)).square().mean(1)
    denoiser = NetworkDenoiser(Squash(), make_schedule("flow"), "flow")
    assert_close(diffusion_loss(denoiser, x0, eps, t), expected)


@pytest.mark.parametrize("schedule", ["zero-snr", "flow"])
def test_noise_prediction_is_refused_where_no_signal_is_left(schedule):
    with pytest.raises(ValueError, match="v-prediction"):
        NetworkDenoiser(Squash(), make_schedule(schedule), "noise")


def test_a_capped_v_weight_is_one_plus_the_snr_up_to_the_cap():
    denoiser = NetworkDenoiser(Squash(), make_schedule("linear"), "x0")
    (x0, eps), t = torch.randn(2, 4, 3), torch.tensor([5, 200, 500, 999])
    weight = (1 / (1 - denoiser.schedule.alpha_bar[t])).clamp(max=50).float()
    expected = weight * diffusion_loss(denoiser, x0, eps, t)
    assert_close(diffusion_loss(denoiser, x0, eps, t, v_cap=50), expected)


def test_a_time_shift_moves_the_mean_logit_by_as_much():
    logits = make_schedule("flow").draw_times(20_000, "logit-normal", 0.4).logit()
    assert logits.mean() == pytest.approx(0.4, abs=0.03)
