"""The choice of device and precision is tested on mocked hardware; training, on what is here."""

import math
from copy import deepcopy
from functools import partial

import pytest
import torch

from gentools._devices import pick_device
from gentools.data import Dataset
from gentools.diffusion import Clipped, NetworkDenoiser, diffusion_loss, make_schedule, trajectory
from gentools.models import make_network
from gentools.training import Training, load_model
from gentools.training.hardware import pick_precision


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_fastest_device_is_chosen(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device().type == expected


def test_a_missing_device_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match="'cuda' is not available"):
        pick_device("cuda")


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
    assert any(math.isfinite(step.loss) for step in list(training))
    assert seen == {pick_precision(precision, training.device)}
    assert training.model.sample(2, steps=2)[0].isfinite().all()

    (checkpoint,) = tmp_path.glob("checkpoints/*.pt")
    assert bool(torch.load(checkpoint, "cpu", weights_only=True)["scaler"]) == (precision == "fp16")
    assert [step.number for step in Training(tiny, tmp_path, device="cpu", steps=10)] == [9, 10]
    assert load_model(tmp_path, device="cpu").sample(2, steps=2)[0].isfinite().all()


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


@pytest.mark.parametrize("device", DEVICES[:2])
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
