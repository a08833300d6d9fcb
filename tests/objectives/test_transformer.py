"""The transformer that both objectives share, against torch's own."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from gentools.course.inputs import perturbed
from gentools.models import Transformer
from gentools.models.patches import Patches
from gentools.models.transformer import NextToken, causal_mask


@pytest.mark.parametrize("mask", [None, causal_mask(5), causal_mask(5, prefix=3)])
def test_a_layer_is_torchs(mask):
    (ours,) = perturbed(Transformer(64, 1)).layers
    theirs = nn.TransformerEncoderLayer(64, 2, 128, 0, nn.SiLU(), batch_first=True, norm_first=True)
    theirs.norm1, (theirs.norm2, theirs.linear1, _, theirs.linear2) = ours.norm, ours.mlp
    theirs.self_attn.in_proj_weight, theirs.self_attn.in_proj_bias = ours.attention.qkv.parameters()
    theirs.self_attn.out_proj = ours.attention.out
    x = torch.randn(2, 5, 64)
    assert_close(ours(x, mask, None), theirs(x, None if mask is None else ~mask))


@pytest.mark.parametrize("label", [None, torch.tensor([2, -1])])
def test_steps_through_the_cache_give_what_one_pass_does(label):
    network, tokens = perturbed(NextToken(6, 3, 4, 3, width=64, layers=2)), torch.randn(2, 6, 3)
    cache = {}
    steps = [network.step(tokens[:, : max(i, 1)], i, label, cache) for i in range(6)]
    assert_close(torch.stack(steps, dim=1), network(tokens, label))


@given(st.lists(st.integers(1, 12), min_size=1, max_size=3), st.integers(1, 7))
def test_patches_join_into_the_item_that_they_were_cut_from(shape, across):
    x, patches = torch.randn(2, *shape), Patches(shape, across)
    assert patches.cut(x).shape == (2, patches.count, patches.size) and patches.count <= across**2
    assert torch.equal(patches.join(patches.cut(x)), x)


def test_patches_are_torchs_in_reading_order():
    x = torch.randn(2, 3, 8, 12)
    assert torch.equal(Patches((3, 8, 12), 4).cut(x), nn.Unfold((2, 3), stride=(2, 3))(x).mT)
