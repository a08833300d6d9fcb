import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gentools.parallel import Team, join
from gentools.parallel.launch import read_ranks, rendezvous

TORCHRUN = {"RANK": "3", "WORLD_SIZE": "4", "LOCAL_RANK": "1"}
SLURM = {"SLURM_PROCID": "5", "SLURM_NTASKS": "8", "SLURM_LOCALID": "2"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (0, 1, 0)),
        (TORCHRUN, (3, 4, 1)),
        (SLURM, (5, 8, 2)),
        (TORCHRUN | SLURM, (3, 4, 1)),
        (SLURM | {"SLURM_STEP_NUM_TASKS": "6", "ENVIRONMENT": "BATCH"}, (5, 6, 2)),
        pytest.param(SLURM | {"ENVIRONMENT": "BATCH"}, (0, 1, 0), id="sbatch without srun"),
        pytest.param({"SLURM_NTASKS": "8"}, (0, 1, 0), id="the shell of salloc"),
    ],
)
def test_each_launcher_is_understood(variables, expected):
    assert read_ranks(variables) == expected


@pytest.mark.parametrize("rank", ["4", "-1", "first", ""])
def test_an_impossible_rank_is_named(rank):
    with pytest.raises(ValueError, match=f"RANK={rank}, WORLD_SIZE=4"):
        read_ranks(TORCHRUN | {"RANK": rank})


@pytest.mark.parametrize(
    ("nodes", "first"),
    [
        ("gpu7", "gpu7"),
        ("gpu[07-09,12],big1", "gpu07"),
        ("a1,b[2-3]", "a1"),
        ("r[1-2]n[03,05]", "r1n03"),
    ],
)
def test_slurm_jobs_meet_on_their_first_node_at_ports_of_their_own(nodes, first):
    a, b = (rendezvous({"SLURM_STEP_NODELIST": nodes, "SLURM_JOB_ID": job}) for job in "12")
    assert a[0] == first and a[1] != b[1]


def test_what_the_launcher_says_is_never_overwritten():
    said = {"MASTER_ADDR": "chosen", "MASTER_PORT": "1234"}
    assert rendezvous(said | {"SLURM_STEP_NODELIST": "other"}) == ("chosen", "1234")
    with pytest.raises(ValueError, match="MASTER_ADDR"):
        rendezvous({})


def test_without_a_launcher_the_team_is_one_and_nothing_changes():
    before = dict(os.environ)
    with join() as team:
        assert team == Team(0, 1) and team.gather("x") == ["x"] and team.on_main(lambda: 7) == 7
    assert os.environ == before


@given(st.integers(0, 300), st.integers(1, 20))
def test_shares_hold_every_item_once_and_differ_by_at_most_one(n, size):
    shares = [Team(rank, size).share(n) for rank in range(size)]
    assert [item for share in shares for item in share] == [*range(n)]
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
