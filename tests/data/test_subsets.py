import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gentools.data import Dataset, split_data, subset

DATA = Dataset(torch.arange(60.0)[:, None], torch.arange(60))
sizes = st.integers(1, 30)


def members(data):
    assert data.items[:, 0].tolist() == data.labels.tolist()
    return set(data.labels.tolist())


@given(sizes, sizes, sizes, st.integers(0, 99))
def test_subsets_nest_and_never_meet_the_validation_set(a, b, held, seed):
    small, validation = map(members, split_data(DATA, min(a, b), held, seed=seed))
    large, again = map(members, split_data(DATA, max(a, b), held, seed=seed))
    assert (len(small), len(large), len(validation)) == (min(a, b), max(a, b), held)
    assert small <= large == members(subset(DATA, max(a, b), seed=seed))
    assert validation == again and not large & validation


def test_the_seed_chooses():
    assert members(subset(DATA, 10)) != members(subset(DATA, 10, seed=1))


def test_sizes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit in the 60"):
        split_data(DATA, 50, 11)
    with pytest.raises(ValueError, match="from 1 to 60"):
        subset(DATA, 61)
