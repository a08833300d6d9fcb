import math

import pytest
import torch
from torch.testing import assert_close

from gentools.data import Dataset, load_data
from gentools.diffusion.schedules import SCHEDULES
from gentools.objectives import diffusion
from gentools.training import Training, loop


def trained(data, **settings):
    training = Training(data, device="cpu", **settings)
    list(training)
    return training


def losses(training):
    return [step.loss for step in training.history]


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.slow
def test_every_schedule_learns_to_put_points_in_their_own_blob(schedule):
    blobs = load_data("blobs")
    points, labels = trained(blobs, schedule=schedule, steps=120, batch_size=128).model.sample(160)
    centres = torch.stack([blobs.items[blobs.labels == label].mean(0) for label in range(8)])
    assert (points - centres[labels]).norm(dim=1).median() < 0.2  # blobs are 1.15 apart
    assert points.abs().max() > 1.3  # points are not clipped


@pytest.mark.slow
def test_two_items_train_in_batches_of_128(tiny):
    training = trained(Dataset(tiny.items[:2]), steps=30, batch_size=128)
    assert training.history[-1].images == 30 * 128
    assert losses(training)[-1] < losses(training)[0] / 2


def test_the_seed_alone_decides_the_run(tiny):
    first = losses(trained(tiny, steps=4))
    torch.manual_seed(123)
    outside = torch.get_rng_state()
    assert losses(trained(tiny, steps=4)) == first
    assert torch.equal(torch.get_rng_state(), outside)
    assert losses(trained(tiny, steps=4, seed=1)) != first


def test_previews_change_nothing_and_leave_train_mode_on(tiny):
    watched = Training(tiny, device="cpu", steps=5, flip=True)
    for _ in watched:
        watched.model.sample(2, steps=2)
        torch.rand(3)
        assert watched.network.training
    plain = trained(tiny, steps=5, flip=True)
    assert_close(watched.network.state_dict(), plain.network.state_dict(), atol=0, rtol=0)


def test_accumulation_gives_the_gradient_of_the_whole_batch(tiny):
    settings = {"steps": 3, "batch_size": 10, "precision": "fp32"}
    whole, parts = (trained(tiny, accumulate=k, **settings) for k in (1, 3))
    assert losses(parts) == pytest.approx(losses(whole), rel=1e-4)
    for a, b in zip(whole.network.parameters(), parts.network.parameters(), strict=True):
        assert_close(a.grad, b.grad, atol=1e-4, rtol=1e-3)


def test_the_loss_is_a_mean_over_items_not_over_parts(tiny, monkeypatch):
    def one_for_the_lone_item(denoiser, x0, *args, **options):
        return torch.full((len(x0),), float(len(x0) == 1), requires_grad=True)

    monkeypatch.setattr(diffusion, "diffusion_loss", one_for_the_lone_item)
    assert losses(trained(tiny, steps=1, batch_size=10, accumulate=4)) == [pytest.approx(0.1)]


def test_a_budget_in_seconds_counts_only_time_spent_training(tiny, monkeypatch):
    class Clock:
        now = 0

        def perf_counter(self):
            self.now += 1
            return self.now

    clock = Clock()
    monkeypatch.setattr(loop, "time", clock)
    training = Training(tiny, seconds=10, warmup=0.2, lr=1e-3, lr_floor=0.2)
    for _ in training:
        clock.now += 100
    rates = [1000 * step.lr for step in training.history]
    assert rates == pytest.approx([0.2, 0.6, 1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3])


def test_one_nan_step_is_skipped(tiny):
    training = Training(tiny, steps=4)
    for step in training:
        if step.number == 1:
            before = [parameter.clone() for parameter in training.network.parameters()]
            hook = training.network.register_forward_hook(lambda _, x, out: out * math.nan)
        if step.number == 2:
            assert_close(list(training.network.parameters()), before, atol=0, rtol=0)
            hook.remove()
    assert [math.isnan(loss) for loss in losses(training)] == [False, True, False, False]


def test_gradients_that_keep_overflowing_stop_the_run_though_each_loss_is_known(tiny):
    training = Training(tiny, steps=30, batch_size=2)
    training.network.head.weight.register_hook(lambda gradient: gradient + math.inf)
    with pytest.raises(FloatingPointError, match="25 steps"):
        list(training)
    assert len(losses(training)) == 25 and all(map(math.isfinite, losses(training)))


def test_repeated_nans_stop_the_run_with_advice_and_finite_files(tiny, tmp_path):
    with pytest.raises(FloatingPointError, match="lr below"):
        list(Training(tiny, tmp_path, steps=500, lr=1e12, checkpoint_every=10, batch_size=4))
    state = torch.load(max(tmp_path.glob("checkpoints/*.pt")), weights_only=True)
    for weights in (state["network"], state["ema"]["weights"]):
        assert all(tensor.isfinite().all() for tensor in weights.values())
