import pytest
import torch
from torch.testing import assert_close

from gentools.models import LatentDiT
from gentools.models.latent_dit import WordsInContext


@pytest.fixture
def encoder():
    """An encoder whose words have effects on their neighbours, as after training."""
    encoder = WordsInContext(8, words=6)
    torch.nn.init.normal_(encoder.words.weight)
    return encoder


def test_a_caption_is_the_sum_of_its_words_scaled_by_their_neighbours(encoder):
    own, on_previous, on_next = encoder.words.weight.chunk(3, dim=1)
    expected = own[3] * (1 + on_previous[5]) + own[5] * (1 + on_next[3])
    assert_close(encoder(torch.tensor([[3, 5]]))[0], expected)


def test_padding_changes_nothing_and_word_order_does(encoder):
    plain, padded = encoder(torch.tensor([[1, 2, 3, 4]])), encoder(torch.tensor([[1, 2, 3, 4, 0]]))
    assert_close(plain, padded)
    assert not torch.allclose(plain, encoder(torch.tensor([[3, 2, 1, 4]])))


@pytest.mark.parametrize("size", [(8, 8), (1, 1), (5, 9)])
@pytest.mark.parametrize("kind", ["words", "features"])
def test_it_takes_any_grid_and_an_empty_caption_is_no_caption(size, kind):
    network = LatentDiT(4, width=32, layers=1, text={kind: 6})
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    x, time = torch.randn(2, 4, *size), torch.tensor([10.0, 900.0])
    empty = torch.zeros(2, 3, dtype=torch.long) if kind == "words" else torch.zeros(2, 3, 6)
    assert network(x, time).shape == x.shape
    assert_close(network(x, time, text=empty), network(x, time))
    assert not torch.allclose(network(x, time, text=empty + 1), network(x, time))
