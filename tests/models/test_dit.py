import pytest
import torch
from torch.nn.functional import pad
from torch.testing import assert_close

from gentools.models import DiT, make_network
from gentools.models.dit import CrossAttention, DiTBlock

TIME = torch.tensor([10.0, 700.0])


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 28), (2, 5, 19), (1, 1, 1), (4, 33)])
def test_it_takes_any_size_starts_at_zero_and_uses_every_weight(perturbed, shape):
    network, x = make_network("dit-small", shape, classes=3), torch.randn(2, *shape)
    assert torch.equal(network(x, TIME), torch.zeros_like(x))
    perturbed(network)(x, TIME, torch.tensor([-1, 2])).square().sum().backward()
    assert all(weight.grad is not None for weight in network.parameters())


def test_a_block_starts_as_the_identity():
    x, tokens, mask = torch.randn(2, 5, 32), torch.randn(2, 3, 32), torch.ones(2, 1, 1, 3).bool()
    assert torch.equal(DiTBlock(32, cross_attention=True)(x, torch.randn(2, 32), tokens, mask), x)


def test_cross_attention_is_torchs(perturbed):
    ours, theirs = (
        perturbed(CrossAttention(64)),
        torch.nn.MultiheadAttention(64, 2, batch_first=True),
    )
    theirs.in_proj_weight.data = torch.cat([ours.q.weight, ours.kv.weight])
    theirs.in_proj_bias.data, theirs.out_proj = torch.cat([ours.q.bias, ours.kv.bias]), ours.out
    x, tokens = torch.randn(2, 5, 64), torch.randn(2, 3, 64)
    is_token = torch.tensor([[True, True, False], [True, False, False]])
    wanted, _ = theirs(x, tokens, tokens, key_padding_mask=~is_token)
    assert_close(ours(x, tokens, is_token[:, None, None]), wanted)


@pytest.mark.parametrize("kind", ["words", "features"])
def test_the_order_of_words_matters_and_padding_does_not(perturbed, kind):
    network, x = perturbed(DiT(1, text={kind: 5})), torch.randn(2, 1, 8, 8)
    text = torch.tensor([[1, 2, 3], [5, 4, 4]]) if kind == "words" else torch.randn(2, 3, 5)
    out, longer = network(x, TIME, text=text), pad(text, (0, 0) * (text.ndim - 2) + (0, 4))
    assert_close(network(x, TIME, text=longer), out, atol=1e-4, rtol=1e-4)
    assert_close(network(x, TIME, text=0 * text), network(x, TIME), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(network(x, TIME, text=text.flip(1)), out, rtol=1e-3, atol=1e-4)


def test_a_network_without_a_text_encoder_refuses_text():
    with pytest.raises(ValueError, match="takes no text"):
        DiT(1)(torch.randn(2, 1, 8, 8), TIME, text=torch.tensor([[1], [2]]))
