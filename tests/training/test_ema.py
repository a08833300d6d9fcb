import pytest
import torch
from diffusers import EMAModel
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.testing import assert_close

from gentools.training import EMA


def scalar(value, dtype=torch.float32):
    layer = nn.Linear(1, 1, bias=False, dtype=dtype).requires_grad_(False)
    layer.weight.fill_(value)
    return layer


def average_of(values, dtype=torch.float32, **options):
    ema = EMA(scalar(0.0, dtype), **options)
    for value in values:
        ema.update(scalar(value, dtype))
    return ema.network.weight.item()


def test_the_default_forgets_its_start_where_a_fixed_decay_does_not():
    assert average_of([1.0] * 100) > 0.99
    assert average_of([1.0] * 100, kind="fixed") == pytest.approx(1 - 0.999**100, rel=1e-4)


def test_fixed_matches_torch():
    values = torch.randn(50).tolist()
    theirs = AveragedModel(scalar(0.0), multi_avg_fn=get_ema_multi_avg_fn(0.9))
    for value in [0.0, *values]:
        theirs.update_parameters(scalar(value))
    expected = theirs.module.weight.item()
    assert average_of(values, kind="fixed", decay=0.9) == pytest.approx(expected, abs=1e-6)


def test_warmup_matches_diffusers():
    values = torch.randn(200).tolist()
    theirs = EMAModel(scalar(0.0).requires_grad_().parameters(), decay=0.9)
    for count, value in enumerate([0.0, *values]):  # its first update only copies
        theirs.step(scalar(value).requires_grad_().parameters())
        if count in (5, 200):
            ours = average_of(values[:count], kind="warmup", decay=0.9)
            assert ours == pytest.approx(theirs.shadow_params[0].item(), abs=1e-6)


@pytest.mark.parametrize("gamma", [0.0, 6.94, 16.97])
def test_power_weights_each_update_by_a_power_of_its_number(gamma):
    values = torch.randn(60).double()
    shares = (torch.arange(61).double() / 60).pow(gamma + 1).diff()
    assert average_of(values.tolist(), gamma=gamma) == pytest.approx(
        float(shares @ values), abs=1e-5
    )


def test_the_average_of_a_bf16_network_is_fp32_and_keeps_moving():
    found = average_of([1.0] * 2000, torch.bfloat16, kind="fixed")
    assert found == pytest.approx(1 - 0.999**2000, rel=1e-4)


def test_buffers_follow_and_the_original_is_untouched():
    network = nn.BatchNorm1d(3)
    ema = EMA(network)
    network(torch.randn(8, 3) + 5)
    ema.update(network)
    assert_close(ema.network.state_dict(), network.state_dict())
    assert network.training and network.weight.requires_grad and not ema.network.training


@pytest.mark.parametrize("options", [{"decay": 1.0}, {"gamma": -1}, {"kind": "slow"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match="EMA"):
        EMA(scalar(0.0), **options)
