"""Distribution matching: whom each loss trains, and a teacher whose distribution is known."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from gentools.diffusion import GaussianMixture, make_schedule, trajectory
from gentools.objectives.distil import Distil
from gentools.training import Training, load_model
from gentools.training.losses import add_randomness

MEAN, STD = torch.tensor([[1.0, -0.5]]), 0.4


class NearlyExact(nn.Module):
    """The exact denoiser of one Gaussian, and a correction that starts at zero."""

    def __init__(self, schedule):
        super().__init__()
        self.exact = GaussianMixture(schedule, MEAN, STD)
        self.correction = nn.Sequential(nn.Linear(3, 16), nn.SiLU(), nn.Linear(16, 2))
        for weights in self.correction[2].parameters():
            nn.init.zeros_(weights)

    def forward(self, x, time, label):
        t = time[:, None] / 1000
        return self.exact(x, t[:, 0])[0] + self.correction(torch.cat([x, t], dim=1))


@pytest.fixture(scope="module")
def teacher(tiny, tmp_path_factory):
    list(Training(tiny, folder := tmp_path_factory.mktemp("teacher"), steps=5, batch_size=4))
    return folder


@pytest.mark.slow
def test_one_call_learns_the_mean_and_the_spread_of_a_gaussian():
    objective = Distil(NearlyExact(schedule := make_schedule("flow")), schedule, "x0")

    def spread():
        *_, last = trajectory(objective.denoiser, (2000, 2), steps=1)
        return last.x.mean(dim=0), last.x.std(dim=0)

    assert spread()[1].max() < STD / 4
    parts = [(objective.network, 2e-3), (objective.critic, 1e-2)]
    optimiser = torch.optim.Adam([{"params": p.parameters(), "lr": lr} for p, lr in parts])
    for _ in range(700):
        optimiser.zero_grad()
        sum(
            objective(add_randomness(objective, {"x": torch.zeros(256, 2)})).values()
        ).mean().backward()
        optimiser.step()
    assert_close(spread(), (MEAN[0], torch.full((2,), STD)), atol=0.08, rtol=0)


def test_all_start_as_the_teacher_and_each_loss_trains_only_its_own(tiny, teacher):
    objective = Training(tiny, objective="distil", init=teacher, steps=1, device="cpu").objective
    taught = load_model(teacher, device="cpu").denoiser.network.state_dict()
    for name in ("network", "teacher", "critic"):
        assert_close(getattr(objective, name).state_dict(), taught, check_stride=False)
    for term, own in {"student": "network", "critic": "critic"}.items():
        objective.zero_grad()
        objective(add_randomness(objective, tiny.batch(slice(4))))[term].sum().backward()
        moved = {n.split(".")[0] for n, w in objective.named_parameters() if w.grad is not None}
        assert moved == {own}


def test_a_sample_is_one_call_of_the_student_alone(tiny, teacher):
    model, calls = Training(tiny, objective="distil", init=teacher, steps=1).model, []
    for name, part in model.objective.named_children():
        part.register_forward_hook(lambda *_, name=name: calls.append(name))
    model.sample(3)
    model.sample(3, steps=1)
    model.sample(3, steps=3)
    assert calls == ["network"] * 5


@pytest.mark.parametrize("schedule", ["linear", "zero-snr", "edm", "flow"])
def test_on_any_schedule_the_first_samples_depend_on_their_noise(tiny, tmp_path, schedule):
    list(Training(tiny, tmp_path, schedule=schedule, steps=5, batch_size=4))
    list(student := Training(tiny, objective="distil", init=tmp_path, steps=2, batch_size=4))
    x, _ = student.model.sample(2, label=int(tiny.labels[0]))
    assert x.isfinite().all() and not torch.equal(*x) and student.history[-1].loss < 1000


@pytest.mark.parametrize(
    ("how", "scale"), [({}, 1.3), ({"label_dropout": 0}, 1), ({"conditional": False}, 1)]
)
def test_guidance_is_folded_in_only_if_the_teacher_has_it(tiny, tmp_path, how, scale):
    list(Training(tiny, tmp_path, steps=1, batch_size=2, **how))
    taught = {"objective": "distil", "init": tmp_path, "steps": 1}
    assert Training(tiny, **taught).objective.guided_teacher.denoiser.scale == scale
    if scale == 1:
        with pytest.raises(ValueError, match="label dropout"):
            Training(tiny, teacher_guidance=2, **taught)


def test_it_needs_a_teacher_that_is_a_diffusion_model(tiny, tmp_path):
    list(Training(tiny, tmp_path, objective="masked", steps=1, batch_size=2))
    for init, said in ((None, "name it as init"), (tmp_path, "only a diffusion model")):
        with pytest.raises(ValueError, match=said):
            Training(tiny, objective="distil", init=init, steps=1)
