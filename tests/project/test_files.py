"""What two programs do to one file at one time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch

from gentools._files import atomic_open
from gentools.evaluation.features import remembered


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    path = tmp_path / "file"
    with atomic_open(path) as slow:
        slow.write(b"slow")
        with atomic_open(path) as quick:
            quick.write(b"the quick one")
        assert path.read_bytes() == b"the quick one"
    assert path.read_bytes() == b"slow" and [*tmp_path.iterdir()] == [path]


def test_features_that_two_jobs_want_at_once_are_computed_once(cache):
    calls, both_inside = [], threading.Event()

    def compute():
        calls.append(torch.rand(3))
        if len(calls) == 2:
            both_inside.set()
        both_inside.wait(0.5)
        return {"features": calls[-1]}

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: remembered("key", compute)["features"], range(2))
    assert len(calls) == 1 and torch.equal(first, second)
