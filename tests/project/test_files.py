"""What two programs do to one file at one time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch

from gentools._files import atomic_open, atomic_write
from gentools.evaluation.features import remembered
from gentools.runs.checkpoints import save_checkpoint


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    path = tmp_path / "file"
    with atomic_open(path) as slow:
        slow.write(b"slow")
        with atomic_open(path) as quick:
            quick.write(b"the quick one")
        assert path.read_bytes() == b"the quick one"
    assert path.read_bytes() == b"slow" and [*tmp_path.iterdir()] == [path]


def test_a_reader_that_soon_lets_go_does_not_stop_a_writer(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    closing = threading.Timer(0.2, path.open("rb").close)
    closing.start()
    atomic_write(path, b"new")
    closing.join()
    assert path.read_bytes() == b"new"


def test_an_old_checkpoint_that_is_open_does_not_stop_a_save_and_goes_later(tmp_path):
    save_checkpoint(tmp_path, 1, {"n": 1}, also_keep=0)
    with next(tmp_path.iterdir()).open("rb"):
        save_checkpoint(tmp_path, 2, {"n": 2}, also_keep=0)
    save_checkpoint(tmp_path, 3, {"n": 3}, also_keep=2)
    assert sorted(int(path.name[5:13]) for path in tmp_path.iterdir()) == [2, 3]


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
