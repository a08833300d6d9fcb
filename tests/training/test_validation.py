"""The loss on held-out items."""

from dataclasses import replace
from itertools import islice

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from gentools.data import Dataset, split_data
from gentools.training import Objective, Training

PLAIN = {"steps": 7, "batch_size": 4, "device": "cpu"}
SETTINGS = PLAIN | {"validate_every": 3}


def validations(training):
    return {s.number: s.metrics["validation"] for s in training.history if s.metrics}


class Noting(Objective):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = nn.Parameter(torch.zeros(())), set()

    def forward(self, batch):
        self.seen |= {*batch["x"][:, 0].tolist()}
        return self.weight * batch["x"][:, 0]


def test_held_out_items_are_those_of_split_data_and_are_never_learned_from():
    data = Dataset(torch.arange(20.0)[:, None])
    training = Training(data, objective=Noting(), validation=5, **SETTINGS)
    training.objective.seen.clear(), training.model.objective.seen.clear()
    list(training)
    learned, held_out = ({*part.items[:, 0].tolist()} for part in split_data(data, 15, 5))
    assert (training.objective.seen, training.model.objective.seen) == (learned, held_out)


@pytest.mark.parametrize("burst", [1, 5])
def test_the_noise_is_fixed_so_still_weights_give_one_loss(tiny, burst):
    still = {"init": "pretrained-digits", "lr": 1e-30, "burst": burst}
    list(training := Training(tiny, validation=3, seed=burst, **SETTINGS, **still))
    found = validations(training)
    assert [*found] == [3, 6, 7] and len({*found.values()}) == 1
    assert len({step.loss for step in training.history}) == 7


def test_validating_on_another_set_changes_nothing_that_is_learned(tiny):
    plain, watched = Training(tiny, **PLAIN), Training(tiny, validation=tiny, **SETTINGS)
    assert [step.loss for step in plain] == [step.loss for step in watched]
    assert_close(plain.network.state_dict(), watched.network.state_dict(), atol=0, rtol=0)
    assert validations(watched)[7] != validations(watched)[3] and not validations(plain)


def test_it_survives_a_resume_and_may_begin_with_one(tiny, tmp_path):
    list(unbroken := Training(tiny, validation=tiny, **SETTINGS))
    list(islice(Training(tiny, tmp_path, **PLAIN), 2))
    for steps in (4, None):
        list(islice(resumed := Training(tiny, tmp_path, validation=tiny, **SETTINGS), steps))
    assert validations(resumed) == validations(unbroken)


def test_items_that_cannot_serve_are_refused(tiny):
    for validation, message in [
        (10, "leaves none"),
        (0.1, "validation = 0.1"),
        (Dataset(tiny.items), "validation needs pictures like"),
        (replace(tiny, items=tiny.items[..., :4]), "validation needs pictures like"),
        (replace(tiny, labels=tiny.labels + 1), "other classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            Training(tiny, validation=validation)
