"""Every state of a trajectory agrees with diffusers to 1e-5.

The step counts divide T and the spacing is `trailing`: elsewhere diffusers' DDIM steps to times
that are not on its own grid, and `test_samplers.py` uses the exact solution instead.
"""

import diffusers
import pytest
import torch
from torch.testing import assert_close

from gentools.diffusion import Clipped, DDPMSchedule, ddim, ddpm, dpmpp, heun, make_schedule

PREDICTION = {"noise": "epsilon", "x0": "sample", "v": "v_prediction"}
PAIRS = [(name, target) for name in ("linear", "cosine", "sigmoid") for target in PREDICTION]
each_count = pytest.mark.parametrize("steps", [10, 50])


@pytest.fixture
def start():
    return torch.randn(16, 3, dtype=torch.float64)


@pytest.fixture
def pair(mixture, oracle):
    """A diffusers scheduler, and our denoiser on the very same (fp32-rounded) betas."""

    def make(kind, name, target, steps, **config):
        scheduler = kind(
            trained_betas=make_schedule(name).betas.tolist(),
            prediction_type=PREDICTION[target],
            timestep_spacing="trailing",
            **config,
        )
        scheduler.set_timesteps(steps)
        alpha_bar = torch.cat([torch.ones(1), scheduler.alphas_cumprod]).double()
        schedule = DDPMSchedule(1 - alpha_bar[1:] / alpha_bar[:-1])
        return scheduler, oracle(mixture(schedule), target)

    return make


def their_states(scheduler, denoiser, x, **options):
    states = []
    for t in scheduler.timesteps:
        out = denoiser.predict(scheduler.scale_model_input(x, t), t)
        x = scheduler.step(out, t, x, **options).prev_sample.double()
        states.append(x)
    return torch.stack(states)


def assert_same(ours, theirs):
    assert_close(torch.stack([state.x for state in ours]), theirs, atol=1e-5, rtol=0)


@each_count
@pytest.mark.parametrize("clip", [False, True])
@pytest.mark.parametrize("variance", ["small", "large"])
@pytest.mark.parametrize(("name", "target"), [*PAIRS, ("zero-snr", "v")])
@pytest.mark.slow
def test_ddpm(pair, start, name, target, steps, variance, clip):
    config = {"variance_type": f"fixed_{variance}", "clip_sample": clip}
    scheduler, denoiser = pair(diffusers.DDPMScheduler, name, target, steps, **config)
    torch.manual_seed(1)
    theirs = their_states(scheduler, denoiser, start)
    if variance == "large":  # diffusers adds noise to the finished sample unless its time is 0
        theirs = theirs[:-1]
    torch.manual_seed(1)
    denoiser = Clipped(denoiser) if clip else denoiser
    ours = list(ddpm(denoiser, start, denoiser.schedule.grid(steps), variance=variance))
    assert_same(ours[: len(theirs)], theirs)


@each_count
@pytest.mark.parametrize("clip", [False, True])
@pytest.mark.parametrize("eta", [0.0, 0.5])
@pytest.mark.parametrize(("name", "target"), [*PAIRS, ("zero-snr", "v")])
@pytest.mark.slow
def test_ddim(pair, start, name, target, steps, eta, clip):
    scheduler, denoiser = pair(diffusers.DDIMScheduler, name, target, steps, clip_sample=clip)
    torch.manual_seed(1)
    theirs = their_states(scheduler, denoiser, start, eta=eta, use_clipped_model_output=clip)
    torch.manual_seed(1)
    denoiser = Clipped(denoiser) if clip else denoiser
    assert_same(ddim(denoiser, start, denoiser.schedule.grid(steps), eta=eta), theirs)


@each_count
@pytest.mark.parametrize(("name", "target"), [p for p in PAIRS if p != ("cosine", "noise")])
def test_dpmpp(pair, start, name, target, steps):
    """Left out: on the cosine schedule, diffusers' fp32 cannot get x0 from the noise to 1e-5."""
    scheduler, denoiser = pair(diffusers.DPMSolverMultistepScheduler, name, target, steps)
    theirs = their_states(scheduler, denoiser, start)
    assert_same(dpmpp(denoiser, start, denoiser.schedule.grid(steps)), theirs)


@each_count
@pytest.mark.parametrize("name", ["linear", "cosine", "sigmoid"])
def test_dpmpp_with_fresh_noise(pair, start, name, steps):
    kind, sde = diffusers.DPMSolverMultistepScheduler, "sde-dpmsolver++"
    scheduler, denoiser = pair(kind, name, "x0", steps, algorithm_type=sde)
    torch.manual_seed(1)
    theirs = their_states(scheduler, denoiser, start)
    torch.manual_seed(1)
    in_fp32 = {"noise": lambda x: torch.randn(x.shape).double()}  # as diffusers draws it
    assert_same(dpmpp(denoiser, start, denoiser.schedule.grid(steps), eta=1, **in_fp32), theirs)


@each_count
@pytest.mark.parametrize("target", ["noise", "v"])
@pytest.mark.parametrize("name", ["linear", "sigmoid"])
def test_heun(pair, start, name, target, steps):
    """diffusers follows x / alpha, and counts each of a step's two looks as a step."""
    scheduler, denoiser = pair(diffusers.HeunDiscreteScheduler, name, target, steps)
    grid = denoiser.schedule.grid(steps)
    alpha = torch.cat([denoiser.schedule.alpha_sigma(grid)[0], torch.ones(1)])
    looks = their_states(scheduler, denoiser, start / alpha[0])
    theirs = torch.cat([looks[1::2], looks[-1:]]) * alpha[1:, None, None]
    assert_same(heun(denoiser, start, grid), theirs)


@each_count
def test_ddim_on_a_flow_is_euler(mixture, start, steps):
    exact = mixture(make_schedule("flow"))
    scheduler, grid = diffusers.FlowMatchEulerDiscreteScheduler(), exact.schedule.grid(steps)
    scheduler.set_timesteps(sigmas=grid.tolist())
    theirs = [start]
    for t in scheduler.timesteps:
        x0, eps = exact(theirs[-1], t / 1000)
        theirs.append(scheduler.step(eps - x0, t, theirs[-1]).prev_sample)
    assert_same(ddim(exact, start, grid), torch.stack(theirs[1:]))


@each_count
@pytest.mark.parametrize(
    ("sampler", "kind"),
    [(ddim, diffusers.EDMEulerScheduler), (dpmpp, diffusers.EDMDPMSolverMultistepScheduler)],
)
def test_edm(mixture, start, steps, sampler, kind):
    """States reach 200 here, which diffusers' fp32 holds to 1e-5 only in units of their spread."""
    exact, scheduler = mixture(make_schedule("edm")), kind()
    scheduler.set_timesteps(steps)
    ours = sampler(exact, 80 * start, exact.schedule.grid(steps, "karras"))
    x = 80 * start
    for t, sigma, state in zip(scheduler.timesteps, scheduler.sigmas, ours, strict=False):
        scheduler.scale_model_input(x, t)
        skip = scheduler.precondition_outputs(x, torch.zeros_like(x), sigma)
        scale = scheduler.precondition_outputs(torch.zeros_like(x), torch.ones_like(x), sigma)
        x = scheduler.step((exact(x, sigma)[0] - skip) / scale, t, x).prev_sample.double()
        assert_close(state.x, x, atol=1e-5 * max(1, x.std().item()), rtol=0)
