import diffusers
import pytest
import torch
from torch.testing import assert_close

from gentools.diffusion import DDPMSchedule, GaussianMixture, make_schedule, trajectory
from gentools.evaluation import read_digits
from gentools.interop import from_scheduler, scheduler_trajectory
from gentools.training import Training, load_model

SCHEDULERS = [
    ("DDPM", {"clip_sample": False}),
    ("DDIM", {"clip_sample": False, "prediction_type": "sample"}),
    ("PNDM", {}),
    ("EulerDiscrete", {}),
    ("EulerDiscrete", {"prediction_type": "v_prediction", "use_karras_sigmas": True}),
    ("EulerAncestralDiscrete", {}),
    ("HeunDiscrete", {}),
    ("KDPM2Discrete", {}),
    ("KDPM2AncestralDiscrete", {}),
    ("LMSDiscrete", {}),
    ("DEISMultistep", {}),
    ("DPMSolverMultistep", {"beta_schedule": "scaled_linear"}),
    ("DPMSolverMultistep", {"algorithm_type": "sde-dpmsolver++"}),
    ("DPMSolverMultistep", {"use_flow_sigmas": True, "prediction_type": "flow_prediction"}),
    ("DPMSolverSinglestep", {}),
    ("UniPCMultistep", {}),
    ("SASolver", {}),
    ("EDMEuler", {}),
    ("EDMDPMSolverMultistep", {}),
    ("FlowMatchEulerDiscrete", {"shift": 2.0}),
    ("FlowMatchHeunDiscrete", {}),
]


def make(name, **config):
    return getattr(diffusers, f"{name}Scheduler")(**config)


@pytest.mark.extended
@pytest.mark.parametrize("ours", ["cosine", "edm", "flow"])
@pytest.mark.parametrize(("name", "config"), SCHEDULERS)
def test_any_scheduler_draws_the_data_from_a_denoiser_of_any_schedule(name, config, ours):
    exact = GaussianMixture(make_schedule(ours), torch.full((1, 2000), 0.3), std=0.5)
    *_, last = scheduler_trajectory(make(name, **config), exact, (2, 2000), steps=100)
    assert last.x.mean().item() == pytest.approx(0.3, abs=0.03)
    assert last.x.std().item() == pytest.approx(0.5, abs=0.04)


def test_diffusers_ddpm_takes_the_path_of_ours_from_the_same_seed():
    exact = GaussianMixture(make_schedule("linear"), torch.tensor([[-1.0, 0], [1, 1]]), std=0.2)
    scheduler = make("DDPM", clip_sample=False, timestep_spacing="trailing")
    theirs = [state.x for state in scheduler_trajectory(scheduler, exact, (5, 2), seed=4)]
    assert_close(
        [state.x for state in trajectory(exact, (5, 2), seed=4)], theirs, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("name", ["EulerAncestralDiscrete", "UniPCMultistep"])
@pytest.mark.slow
def test_a_scheduler_drives_the_bundled_model_in_batches_of_any_size(pretrained, name):
    scheduler = make(name)
    images, labels = pretrained.sample(10, sampler=scheduler)
    assert (read_digits(images) == labels).sum() >= 9
    assert_close(
        pretrained.sample(10, sampler=scheduler, batch_size=4)[0], images, atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("betas", ["linear", "scaled_linear", "squaredcos_cap_v2", "sigmoid"])
def test_training_noise_is_the_schedulers_own(betas):
    scheduler = make("DDPM", beta_schedule=betas)
    x0, eps, t = torch.randn(4, 3), torch.randn(4, 3), torch.tensor([0, 1, 500, 999])
    assert_close(
        from_scheduler(scheduler)[0].add_noise(x0, eps, t), scheduler.add_noise(x0, eps, t)
    )


def test_a_run_remembers_the_scheduler_that_it_trained_with(tiny, tmp_path):
    scheduler = make("DDIM", rescale_betas_zero_snr=True, prediction_type="v_prediction")
    list(Training(tiny, tmp_path, steps=1, schedule=scheduler))
    denoiser = load_model(tmp_path).denoiser
    assert denoiser.target == "v"
    assert_close(denoiser.schedule.alpha_bar.float(), scheduler.alphas_cumprod)
    assert len(list(Training(tiny, tmp_path, steps=2))) == 1
    with pytest.raises(ValueError, match="other betas"):
        Training(tiny, tmp_path, schedule=DDPMSchedule(torch.full((1000,), 0.01)))


@pytest.mark.parametrize(
    ("name", "ours"), [("EDMEuler", "edm"), ("FlowMatchEulerDiscrete", "flow")]
)
def test_continuous_schedulers_train_as_ours(tiny, name, ours):
    assert Training(tiny, schedule=make(name)).settings == Training(tiny, schedule=ours).settings


def test_a_scheduler_of_another_kind_of_process_is_refused_by_name():
    with pytest.raises(ValueError, match="VQDiffusionScheduler"):
        from_scheduler(make("VQDiffusion", num_vec_classes=4))
