"""The tokenizer's parts, and what nested dropout does to them."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from gentools.course.inputs import perturbed
from gentools.data import Dataset
from gentools.diffusion.generation import SeededNoise
from gentools.models import make_network
from gentools.objectives import Objective
from gentools.objectives.ordered_tokens import OrderedTokens, keep_first
from gentools.training import Training

SHAPE = 3, 9, 10


@pytest.fixture
def tokenizer():
    return perturbed(OrderedTokens(make_network("tokens-small", SHAPE, 4)))


def same_noise(n):
    return SeededNoise(0, range(n))


def test_a_token_hears_only_of_those_before_it(tokenizer):
    x = torch.randn(2, *SHAPE)
    before = tokenizer.encode(x)
    tokenizer.network.encoder.position.data[-3].normal_()
    changed = (tokenizer.encode(x) != before).any(dim=2).all(dim=0)
    assert changed.tolist() == [False] * 5 + [True] * 3
    assert_close(before.square().mean(dim=2), torch.ones(2, 8), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("nested", "shares"), [(True, [0.1] + [0.9 / 8] * 8), (False, [0.1] + [0] * 7 + [0.9])]
)
def test_every_prefix_is_as_likely_and_sometimes_none_is_kept(tokenizer, nested, shares):
    tokenizer.nested_dropout = nested
    kept = tokenizer.draw({"x": torch.zeros(10_000, 1, 1, 1)})["prefix_length"]
    assert (kept.bincount() / 10_000).tolist() == pytest.approx(shares, abs=0.015)


def test_each_loss_trains_its_own_stage(tokenizer):
    losses = tokenizer(tokenizer.draw({"x": torch.randn(6, *SHAPE), "label": torch.arange(6) % 4}))
    for name, stage in {"decoder": {"encoder", "decoder"}, "prior": {"prior", "head"}}.items():
        tokenizer.zero_grad()
        losses[name].sum().backward()
        parts = tokenizer.network.named_parameters()
        assert {key.split(".")[0] for key, each in parts if each.grad is not None} == stage


def test_stopping_early_gives_a_prefix_of_the_same_tokens(tokenizer):
    few, more = (tokenizer.generate(2, k, torch.arange(2), 2, 3, same_noise(2)) for k in (2, 5))
    assert torch.equal(few, keep_first(more, 2)) and more[:, :5].all() and not more[:, 5:].any()


def test_guidance_exaggerates_what_the_tokens_change(tokenizer):
    tokens = keep_first(torch.randn(2, 8, 6), 2)
    none, plain, strong = (tokenizer.decode(tokens, SHAPE, w, 1, same_noise(2)) for w in (0, 1, 3))
    assert_close(none, tokenizer.decode(0 * tokens, SHAPE, 1, 1, same_noise(2)))
    inside = torch.stack([none, plain, strong]).abs().amax(dim=0) < 1
    assert inside.float().mean() > 0.5 and not torch.allclose(none, plain)
    assert_close((strong - none)[inside], 3 * (plain - none)[inside], atol=1e-4, rtol=0)


class Linear(Objective):
    """The package's dropout around a linear autoencoder, with tokens of one number."""

    def __init__(self, nested_dropout):
        super().__init__()
        self.down, self.up = nn.Linear(6, 3, bias=False), nn.Linear(3, 6, bias=False)
        sizes = type("Sizes", (), {"count": 3, "size": 1})
        self.draw = OrderedTokens(sizes, nested_dropout=nested_dropout).draw

    def forward(self, batch):
        tokens = keep_first(self.down(batch["x"])[:, :, None], batch["prefix_length"])
        return (self.up(tokens[:, :, 0]) - batch["x"]).square().mean(dim=1)


@pytest.mark.slow
@pytest.mark.parametrize("nested", [True, False])
def test_the_linear_case_recovers_the_principal_components_in_order(nested):
    x = torch.randn(4000, 6) * 0.6 ** torch.arange(6) @ torch.linalg.qr(torch.randn(6, 6)).Q
    settings = {"steps": 700, "lr": 0.03, "batch_size": 256, "precision": "fp32"}
    list(training := Training(Dataset(x), objective=Linear(nested), **settings))
    learned = nn.functional.normalize(training.model.objective.down.weight.detach().cpu())
    cosines = learned @ torch.linalg.svd(x, full_matrices=False).Vh[:3].T
    assert cosines.norm(dim=1).min() > 0.99  # the same subspace either way
    assert (cosines.diag().abs().min() > 0.99) == nested


@pytest.mark.parametrize(("nested_dropout", "tokens"), [(True, 4), (False, 8)])
def test_by_default_it_samples_a_prefix_that_the_decoder_has_seen(tiny, nested_dropout, tokens):
    settings = {"objective": "ordered-tokens", "nested_dropout": nested_dropout, "batch_size": 4}
    list(training := Training(tiny, steps=3, **settings))
    default = training.model.sample(1, steps=2)[0]
    for count in 4, 8:
        same = torch.equal(default, training.model.sample(1, steps=2, tokens=count)[0])
        assert same == (count == tokens)
