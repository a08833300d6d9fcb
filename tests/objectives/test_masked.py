"""Masked diffusion against exact likelihoods, on sequences so short that all can be listed."""

from itertools import permutations, product

import pytest
import torch
from torch import nn
from torch.nn.functional import one_hot
from torch.testing import assert_close

from gentools.objectives.masked import MASK, ORDERS, Masked

SHAPE, COPIES = (2, 3), 8000
EIGHT = torch.tensor([*product((0, 1), repeat=3)])
CHANCES = torch.tensor([9.0, 1, 2, 4, 1, 3, 6, 14]) / 40


class Perfect(nn.Module):
    def forward(self, x, time, label):
        every = one_hot(EIGHT).mT.flatten(1).float()
        fits = x.flatten(1) @ every.T == x.sum(dim=(1, 2))[:, None]
        return ((fits * CHANCES) @ every + 1e-12).log().view(x.shape)


class Arbitrary(nn.Linear):
    def forward(self, x, time, label):
        return 4 * super().forward(x.flatten(1)).view(x.shape)


def bound(objective):
    batch = objective.draw({"x": one_hot(EIGHT.repeat(COPIES, 1)).mT.float()})
    return 3 * objective(batch).view(-1, 8).mean(dim=0)


def by_order(objective):
    """The log-chance of each sequence in each order: (6, 8)."""
    found = torch.zeros(6, 8)
    for row, order in zip(found, permutations(range(3)), strict=True):
        shown = torch.full_like(EIGHT, MASK)
        for place in order:
            logs = objective.logits(shown, SHAPE).log_softmax(dim=2)
            row += logs[range(8), place, EIGHT[:, place]].detach()
            shown[:, place] = EIGHT[:, place]
    return found


def frequencies(objective, **options):
    tokens = objective.sample(5 * COPIES, SHAPE, torch.randn_like, **options).argmax(dim=1)
    return (tokens * torch.tensor([4, 2, 1])).sum(dim=1).bincount(minlength=8) / len(tokens)


def test_the_loss_is_the_mean_over_orders_and_bounds_the_samplers_likelihood():
    objective = Masked(Arbitrary(6, 6))
    logs = by_order(objective)
    exact = logs.exp().mean(dim=0)
    assert_close(bound(objective), -logs.mean(dim=0), atol=0.08, rtol=0)
    assert_close(frequencies(objective), exact, atol=0.01, rtol=0)
    assert (-logs.mean(dim=0) + exact.log()).mean() > 0.1


def test_the_bound_is_exact_for_a_perfect_denoiser():
    assert_close(bound(Masked(Perfect())), -CHANCES.log(), atol=0.05, rtol=0)


@pytest.mark.parametrize("order", ORDERS)
def test_one_at_a_time_any_order_draws_the_data_and_all_at_once_its_marginals(order):
    objective, ones = Masked(Perfect()), CHANCES @ EIGHT.float()
    assert_close(frequencies(objective, order=order), CHANCES, atol=0.01, rtol=0)
    apart = torch.where(EIGHT == 1, ones, 1 - ones).prod(dim=1)
    assert_close(frequencies(objective, order=order, steps=1), apart, atol=0.01, rtol=0)


@pytest.mark.parametrize(("order", "places"), [("left-to-right", [0, 1]), ("confidence", [2, 0])])
def test_an_order_is_what_its_name_says(order, places):
    seen, sureness = [], torch.tensor([[2.0, 1, 3], [0, 0, 0]])

    def network(x, time, label):
        seen.append(x[0].sum(dim=0))
        return sureness.expand_as(x)

    Masked(network).sample(1, SHAPE, torch.randn_like, order=order)
    assert torch.stack(seen).diff(dim=0).argmax(dim=1).tolist() == places


def test_a_picture_is_shown_in_black_and_white_with_what_is_hidden_at_zero(tiny):
    seen = []
    objective = Masked(lambda x, time, label: seen.append(x) or 0 * x)
    batch = objective.draw(tiny.batch(slice(10)))
    assert_close(objective(batch), torch.full((10,), 2.0).log())
    assert torch.equal(seen[0], batch["x"].sign() * ~batch["masked"].view(10, 1, 8, 8))
    assert objective.sample(3, tiny.shape, torch.randn_like).unique().tolist() == [-1, 1]
