"""The choice of precision is tested on mocked hardware; training, on what is here."""

import math
import re
from copy import deepcopy
from functools import partial

import pytest
import torch
from torch.torch_version import TorchVersion

from gentools._devices import name_of, pick_device
from gentools.data import Dataset
from gentools.diffusion import Clipped, NetworkDenoiser, diffusion_loss, make_schedule, trajectory
from gentools.models import make_network
from gentools.training import Training, load_model
from gentools.training.optimiser import load_optimiser
from gentools.training.setup.hardware import pick_precision
from gentools.viz.plots import metric_curves


@pytest.mark.parametrize(
    ("device", "native", "expected"),
    [
        pytest.param("cuda", False, torch.float16, id="T4"),
        pytest.param("cuda", True, torch.bfloat16, id="A100"),
        ("mps", False, torch.float32),
        ("cpu", False, torch.float32),
        ("cpu", True, torch.bfloat16),
    ],
)
def test_automatic_precision(monkeypatch, device, native, expected):
    def supported(including_emulation=True):
        return native or including_emulation

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", supported)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert pick_precision("auto", torch.device(device)) == expected


@pytest.mark.parametrize("native", [False, True])
def test_a_torch_without_its_private_function_is_asked_the_public_way(monkeypatch, native):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    told = {"avx512_bf16": native}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: told, raising=False)
    assert (pick_precision("auto", torch.device("cpu")) == torch.bfloat16) == native


@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 4, 4), (3, 16, 4)])
def test_narrow_pictures_are_kept_from_bf16_on_a_cpu(monkeypatch, shape):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    data = Dataset(torch.zeros(4, *shape))
    assert Training(data, device="cpu", steps=1).precision == torch.float32
    with pytest.warns(UserWarning, match="under 5 wide"):
        assert Training(data, device="cpu", precision="bf16", steps=1).precision == torch.float32


@pytest.mark.parametrize("side", [5, 8])
def test_the_narrowest_items_left_in_bf16_get_the_gradient_of_fp32_in_every_layer(side):
    data = Dataset(torch.randn(16, 4, side, side))
    start = make_network("unet-small", data.shape)
    for weights in start.parameters():  # some begin at zero, which would hide those behind them
        weights.data += 0.05 * torch.randn_like(weights)

    def gradients(precision):
        training = Training(data, model=deepcopy(start), device="cpu", precision=precision, steps=1)
        list(training)
        assert training.precision == pick_precision(precision, training.device)
        return [each.grad for each in training.network.parameters() if each.ndim == 4]

    pairs = zip(gradients("bf16"), gradients("fp32"), strict=True)
    assert 0 < max((half - full).norm() / full.norm() for half, full in pairs) < 0.1


def needs(device, present):
    return pytest.param(device, marks=pytest.mark.skipif(not present, reason=f"no {device} device"))


DEVICES = [
    "cpu",
    needs("cuda", torch.cuda.is_available()),
    needs("mps", torch.backends.mps.is_available()),
]


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("device", DEVICES)
def test_a_run_trains_in_each_precision_and_then_resumes_on_a_cpu(
    tiny, tmp_path, device, precision
):
    training = Training(tiny, tmp_path, device=device, precision=precision, steps=8, batch_size=2)
    seen = set()
    training.network.stem.register_forward_hook(lambda layer, x, out: seen.add(out.dtype))
    assert all(math.isfinite(step.loss) for step in list(training))
    assert seen == {pick_precision(precision, training.device)}
    assert training.model.sample(2, steps=2)[0].isfinite().all()

    (checkpoint,) = tmp_path.glob("checkpoints/*.pt")
    assert bool(torch.load(checkpoint, "cpu", weights_only=True)["scaler"]) == (precision == "fp16")
    assert [step.number for step in Training(tiny, tmp_path, device="cpu", steps=10)] == [9, 10]
    assert load_model(tmp_path, device="cpu").sample(2, steps=2)[0].isfinite().all()


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_begun_on_a_cpu_carries_on_in_the_layout_of_another_device(tiny, tmp_path, device):
    settings = {"batch_size": 4, "precision": "fp32", "optimiser": "adamw", "lr_floor": 1}
    list(Training(tiny, tmp_path, device="cpu", steps=3, **settings))
    moved = Training(tiny, tmp_path, device=device, steps=5, **settings)
    assert all(math.isfinite(step.loss) for step in list(moved))
    for network in moved.network, load_model(tmp_path, device=device).denoiser.network:
        assert network.head.weight.is_contiguous() == (device == "mps")


def test_under_an_older_torch_the_first_norm_to_learn_is_not_given_channels_last(tiny, monkeypatch):
    """Under torch 2.11, its backward pass would end the process."""
    monkeypatch.setattr(torch, "__version__", TorchVersion("2.11.0"))
    training = Training(
        tiny, device="cpu", model="unet-small", steps=1, batch_size=2, freeze="stem"
    )
    seen = []
    for layer in training.network.modules():
        if isinstance(layer, torch.nn.GroupNorm):
            layer.register_forward_hook(lambda _, x, out: seen.append(x[0].is_contiguous()))
    list(training)
    assert seen[:2] == [True, False]


def test_an_optimisers_state_is_read_in_the_layout_of_the_weights():
    def stepped(layout, state=None):
        torch.manual_seed(0)
        layer = torch.nn.Conv2d(2, 3, 3).to(memory_format=layout)
        optimiser = torch.optim.AdamW(layer.parameters(), fused=True)
        if state:
            load_optimiser(optimiser, deepcopy(state))
        layer(torch.randn(1, 2, 4, 4)).square().sum().backward()
        optimiser.step()
        return layer.weight, optimiser.state_dict()

    _, state = stepped(torch.channels_last)
    same, other = (stepped(x, state)[0] for x in (torch.channels_last, torch.contiguous_format))
    torch.testing.assert_close(same, other)


@pytest.mark.parametrize("device", DEVICES)
def test_a_step_that_overflows_in_fp16_is_skipped_and_reports_its_loss(tiny, tmp_path, device):
    settings = {"device": device, "steps": 24, "batch_size": 2}
    first = next(iter(Training(tiny, precision="fp32", **settings)))
    training = Training(tiny, tmp_path, precision="fp16", **settings)
    training.network.head.weight.register_hook(lambda grad: (grad * 100).half().float() / 100)
    steps = list(training)
    assert steps[0].skipped and not steps[-1].skipped and not first.skipped
    assert steps[0].loss == pytest.approx(first.loss, rel=0.01)
    assert [s.skipped for s in Training(tiny, tmp_path).history] == [s.skipped for s in steps]
    assert "skipped" not in metric_curves(steps)


@pytest.mark.parametrize("device", DEVICES)
def test_a_device_whose_fp16_gives_nan_is_named_and_fp32_mends_the_run(tiny, tmp_path, device):
    def faulty(precision):
        def spoil(layer, x, out):
            return out * math.nan if out.dtype == torch.float16 else out

        settings = {"steps": 26, "batch_size": 2, "checkpoint_every": 24}
        training = Training(tiny, tmp_path, device=device, precision=precision, **settings)
        training.network.stem.register_forward_hook(spoil)
        return training

    name = re.escape(name_of(pick_device(device)))
    with pytest.raises(FloatingPointError, match=f"The {name} computed in fp16.*precision fp32"):
        list(faulty("fp16"))
    assert [step.skipped for step in faulty("fp32")] == [False, False]


def test_no_float64_reaches_the_device():
    """Apple's GPUs have none. The `meta` device stands in for one."""

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            out = function(*args, **(kwargs or {}))
            if isinstance(out, torch.Tensor) and out.is_meta:
                dtypes.add(out.dtype)
            return out

    dtypes = set()
    network = make_network("unet-small", (1, 8, 8)).to("meta")
    denoiser = NetworkDenoiser(network, make_schedule("cosine"))
    x = torch.zeros(2, 1, 8, 8, device="meta")
    with Watch():
        diffusion_loss(denoiser, x, x, denoiser.schedule.draw_times(2), min_snr=5)
        for sampler in ("ddpm", "ddim", "heun", "dpmpp"):
            list(trajectory(Clipped(denoiser), x.shape, sampler=sampler, steps=2, device="meta"))
    assert torch.float32 in dtypes and torch.float64 not in dtypes


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_cuda)])
@pytest.mark.slow
def test_a_compiled_run_learns_the_same_and_saves_plain_keys(tiny, tmp_path, monkeypatch, device):
    graphs = []
    if device == "cpu":  # really traced, but spared the minute that the C++ compiler takes
        tracing = partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph)
        monkeypatch.setattr(torch, "compile", tracing)
    settings = {"device": device, "precision": "fp32", "steps": 4, "batch_size": 4}
    compiled = [step.loss for step in Training(tiny, tmp_path, compile=True, **settings)]
    assert compiled == pytest.approx([step.loss for step in Training(tiny, **settings)], rel=1e-2)
    assert bool(graphs) == (device == "cpu")
    assert load_model(tmp_path, device="cpu").sample(2, steps=2)[0].isfinite().all()
