"""Kills, full disks, lost folders and rival trainers."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from itertools import islice

import pytest

from gentools._files import atomic_append
from gentools._places import PACKAGE
from gentools.training import Training, freeze, load_model

SETTINGS = {"steps": 12, "batch_size": 4, "checkpoint_every": 3, "device": "cpu"}


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def limit_files():
    """The system then refuses to let a file grow past this size, as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size=before[0]: resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.extended
def test_kills_at_random_moments_change_nothing(tiny_npz):
    script = PACKAGE.parent / "benchmarks/kills.py"
    said = subprocess.check_output([sys.executable, script, tiny_npz, "--kills", "2"], text=True)
    assert "2 kills" in said and "identical" in said


@pytest.mark.parametrize(
    ("moment", "saved"),
    [("stop()", 4), ("training.network.register_forward_hook(stop)", 5)],
    ids=["between steps", "inside a step"],
)
@pytest.mark.extended
def test_sigterm_saves_and_then_ends_the_process(tiny, tiny_npz, run, moment, saved):
    program = f"""
import signal, sys
from gentools.data import load_data
from gentools.training import Training
stop = lambda *_: signal.raise_signal(signal.SIGTERM)
training = Training(load_data(sys.argv[1]), sys.argv[2], **{SETTINGS})
for step in training:
    if step.number == 4:
        {moment}
"""
    child = subprocess.run([sys.executable, "-c", program, tiny_npz, run])
    assert child.returncode == (3 if os.name == "nt" else -signal.SIGTERM)
    assert len(Training(tiny, run).history) == saved


def test_a_sigterm_handler_of_your_own_still_runs_and_is_put_back(tiny, run):
    found = []
    before = signal.signal(signal.SIGTERM, mine := lambda *_: found.extend(run.glob("*/*.pt")))
    try:
        for step in Training(tiny, run, **SETTINGS):
            if step.number == 1:
                signal.raise_signal(signal.SIGTERM)
        list(Training(tiny, steps=1))
        assert len(found) == 1 and signal.getsignal(signal.SIGTERM) is mine
    finally:
        signal.signal(signal.SIGTERM, before)


def test_what_a_kill_in_mid_save_leaves_is_cleared_away(tiny, run):
    list(islice(Training(tiny, run, **SETTINGS), 3))
    (run / "checkpoints/.step-00000006-0123456789abcdef.pt.partial").write_bytes(b"half")
    with (run / "metrics.csv").open("a") as file:
        file.write("4,0.5,0.001,16,0.1\n5,0.4")
    list(Training(tiny, run))
    assert not list(run.rglob("*.partial"))
    steps = [row.split(",")[0] for row in (run / "metrics.csv").read_text().splitlines()]
    assert steps == ["step", *map(str, range(1, 13))]


def test_a_damaged_checkpoint_is_never_the_one_kept(tiny, run):
    list(islice(Training(tiny, run, **SETTINGS), 6))
    max(run.glob("checkpoints/*")).write_bytes(b"")
    with pytest.warns(UserWarning, match="damaged"):
        list(Training(tiny, run, checkpoint_every=100))
    assert sorted(int(path.name[5:13]) for path in run.glob("checkpoints/*")) == [3, 12]


def test_a_full_disk_is_explained_and_harms_nothing(tiny, run, limit_files, snapshot):
    with pytest.raises(OSError, match=r"could not be saved.\nFree some space.* from step 3"):
        try:
            for step in Training(tiny, run, **SETTINGS):
                if step.number == 4:
                    before = snapshot(run)
                    limit_files(100_000)
        finally:
            limit_files()
    assert snapshot(run) == before
    assert [step.number for step in Training(tiny, run)] == [*range(4, 13)]


def test_half_a_row_is_taken_back(tmp_path, limit_files):
    (path := tmp_path / "rows").write_bytes(b"1,2\n")
    with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
        try:
            limit_files(6)
            with atomic_append(path, b"3,4\n"):
                pass
        finally:
            limit_files()
    assert path.read_bytes() == b"1,2\n"


@pytest.mark.posix  # Windows lets nobody move or delete a folder whose lock is held
def test_a_vanished_folder_is_named_and_not_made_again(tiny, run, tmp_path):
    with pytest.raises(FileNotFoundError, match="has vanished"):
        for step in Training(tiny, run, **SETTINGS):
            if step.number == 4:
                run.rename(tmp_path / "moved")
    assert not run.exists()
    assert len(Training(tiny, tmp_path / "moved").history) == 3


@pytest.mark.posix
def test_a_folder_that_vanishes_before_the_first_save_is_not_made_again(tiny, run):
    training = Training(tiny, run, **SETTINGS)
    with pytest.warns(UserWarning, match="has vanished"):  # from the save on leaving the loop
        for _ in training:
            shutil.rmtree(run)
            with pytest.raises(FileNotFoundError, match="has vanished"), training.locked():
                pass
            break
    assert not run.exists()


def test_freezing_just_after_a_checkpoint_survives_a_kill(tiny, run, tmp_path):
    for step in (training := Training(tiny, run, **SETTINGS)):
        if step.number == 6:
            freeze(training.network, "stem")
        if step.number == 7:
            killed = shutil.copytree(run, tmp_path / "killed")
    assert sorted(int(path.name[5:13]) for path in killed.glob("checkpoints/*")) == [3, 6]
    list(Training(tiny, killed, device="cpu"))
    assert (killed / "ema.safetensors").read_bytes() == (run / "ema.safetensors").read_bytes()


@pytest.mark.extended
def test_a_second_trainer_is_turned_away_until_the_first_lets_go(tiny, tiny_npz, run):
    for step in Training(tiny, run, **SETTINGS):
        if step.number == 4:
            with pytest.raises(ValueError, match="another trainer"):
                list(Training(tiny, run))
            command = [sys.executable, "-m", "gentools", "train", "--data", tiny_npz, "--out", run]
            rival = subprocess.run(command, capture_output=True, text=True)
            assert rival.returncode == 1 and "another trainer" in rival.stderr
            assert load_model(run).classes  # reading is always allowed
            break
    assert len(list(Training(tiny, run))) == 8


def test_a_trainer_that_is_out_of_date_cannot_undo_later_work(tiny, run, snapshot):
    stale = Training(tiny, run, **SETTINGS)
    list(islice(stale, 2))
    list(islice(stale, 2))  # its own saves do not count against it
    list(Training(tiny, run))
    before = snapshot(run)
    with pytest.raises(ValueError, match="has changed since"):
        list(stale)
    assert snapshot(run) == before
    shutil.rmtree(run)
    with pytest.raises(FileNotFoundError, match="vanished"):
        list(stale)
