"""Bits per dimension, for densities whose cost is known."""

import math

import pytest
import torch
from torch import nn

from gentools.data import Dataset
from gentools.evaluation.likelihood import bits_per_dimension
from gentools.objectives import Objective
from gentools.training import Model


class Uniform(Objective):
    """Over all grey levels. Told a class, over the darker or the lighter half of them."""

    def __init__(self):
        super().__init__()
        self.level = nn.Parameter(torch.tensor(2 / 255))

    def log_prob(self, y, label):
        y = y.flatten(1)
        assert y.abs().max() <= 256 / 255 + 1e-6 and len(y.unique()) > 256
        if label is None:
            return (-(256 * self.level).log() * y.shape[1]).expand(len(y))
        return (((y > 0) == label[:, None]) / (128 * self.level)).log().sum(dim=1)


def bits(pixels, **fields):
    model = Model(kind="pictures", shape=(1, 4, 4), objective=Uniform(), **fields)
    return bits_per_dimension(model, Dataset(pixels.byte()))


def test_random_bytes_cost_eight_bits_and_a_gaussian_wastes_a_quarter_of_one():
    found = bits(torch.randint(256, (1500, 1, 4, 4)))
    assert (found.n, found.model) == (1000, pytest.approx(8, abs=1e-4))
    assert found.gaussian == pytest.approx(8 + math.log2(2 * math.pi * math.e / 12) / 2, abs=0.02)


def test_a_model_that_always_had_its_label_pays_for_the_class():
    pixels = torch.randint(127, (100, 1, 4, 4))
    assert bits(pixels, classes=(0, 1)).model == pytest.approx(7 + 1 / 16, abs=1e-4)
    assert bits(pixels, classes=(0, 1), guidable=True).model == pytest.approx(8, abs=1e-4)


def test_diffusion_has_none(pretrained, digits):
    assert bits_per_dimension(pretrained, digits) is None
