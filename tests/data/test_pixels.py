import pytest
import torch

from gentools.data import to_float, to_uint8


def test_every_grey_level_survives_the_round_trip():
    levels = torch.arange(256).to(torch.uint8)
    assert (to_float(levels)[0], to_float(levels)[-1]) == (-1, 1)
    assert torch.equal(to_uint8(to_float(levels)), levels)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_values_beyond_the_range_are_clamped_not_wrapped(dtype):
    assert to_uint8(torch.tensor([-1.2, -1, 1, 1.2], dtype=dtype)).tolist() == [0, 0, 255, 255]


def test_nan_and_other_integer_types_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        to_uint8(torch.tensor([0.0, torch.nan]))
    with pytest.raises(ValueError, match="uint8 or float"):
        to_uint8(torch.tensor([0, 255]))
