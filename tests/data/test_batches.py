import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gentools.data import Batches, random_flip
from gentools.data.batches import Shuffled


@given(st.integers(1, 40), st.integers(1, 130), st.integers(0, 99))
def test_batches_are_full_and_each_epoch_sees_each_item_once(n, batch_size, seed):
    queue = Shuffled(n, seed)
    starts = range(0, 3 * n, batch_size)
    batches = [queue.take(start, batch_size) for start in starts]
    assert {len(batch) for batch in batches} == {batch_size}
    for epoch in torch.cat(batches)[: 3 * n].view(3, n):
        assert sorted(epoch.tolist()) == list(range(n))
    assert torch.equal(Shuffled(n, seed).take(starts[-1], batch_size), batches[-1])


def test_epochs_and_seeds_have_different_orders():
    orders = torch.cat([Shuffled(30, seed).take(0, 60) for seed in (0, 1)]).view(4, 30)
    assert len(orders.unique(dim=0)) == 4


def test_about_half_of_the_pictures_are_mirrored_left_to_right():
    images = torch.randn(400, 3, 4, 4)
    flipped = random_flip(images)
    same, mirrored = ((flipped == each).flatten(1).all(1) for each in (images, images.flip(3)))
    assert (same ^ mirrored).all() and 160 < mirrored.sum() < 240


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_loader_has_as_many_batches_as_its_length_and_drops_nothing(tiny, shuffle):
    batches = Batches(tiny, 4, shuffle=shuffle)
    epochs = [[label.tolist() for _, label in batches] for _ in range(2)]
    for epoch in epochs:
        assert len(batches) == 3 and [len(batch) for batch in epoch] == [4, 4, 2]
        assert sorted(label for batch in epoch for label in batch) == [*range(10)]
    assert (epochs[0] != epochs[1]) == shuffle


def test_the_endless_loader_fills_every_batch_and_flips_only_if_asked(tiny):
    for flip in (False, True):
        x0, label = next(Batches(tiny, 128, flip=flip).endless())
        plain = (x0 == tiny[label][0]).flatten(1).all(1)
        mirrored = (x0.flip(3) == tiny[label][0]).flatten(1).all(1)
        assert len(x0) == 128 and (plain | mirrored).all() and plain.any()
        assert plain.all() != flip
