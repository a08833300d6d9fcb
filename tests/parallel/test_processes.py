"""Real processes, which talk over loopback."""

import json
import os
import runpy
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from gentools.cli import main
from gentools.data import save_npz
from gentools.parallel import Team
from gentools.training import Training

PROGRAM = Path(__file__).with_name("program.py")
ROUNDING = {"atol": 2e-5, "rtol": 1e-4}
PATIENCE = 300  # seconds, after which a job counts as hung
LOOPBACK = (
    {"GLOO_SOCKET_IFNAME": {"darwin": "lo0"}.get(sys.platform, "lo")} if os.name != "nt" else {}
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def start():
    """Starts a Python process that keeps to loopback, and does not outlive the tests."""
    started = []

    def start(*arguments, **variables):
        env = os.environ | LOOPBACK | {"OMP_NUM_THREADS": "1"} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, *map(str, arguments)], env=env, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def torchrun(port, processes=2, nodes=1, node=0):
    if os.name == "nt":
        pytest.skip("torchrun needs libuv, which torch lacks on Windows")
    flags = f"--nproc-per-node {processes} --nnodes {nodes} --node-rank {node} --master-port {port}"
    return "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", *flags.split()


def srun(start, *arguments):
    """Two processes, with the variables that srun gives them."""
    job = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NODELIST": "127.0.0.1"}
    job["MASTER_PORT"] = free_port()
    return [start(*arguments, **job, SLURM_PROCID=rank, SLURM_LOCALID=rank) for rank in "01"]


def printed_by(*processes):
    outputs = [process.communicate(timeout=PATIENCE) for process in processes]
    assert all(process.returncode == 0 for process in processes), outputs
    return "".join(out for out, _ in outputs)


@pytest.fixture(scope="module")
def pair(start, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    save_npz(folder / "tiny.npz", tiny.items, tiny.labels)
    printed_by(start(*torchrun(free_port()), PROGRAM, folder / "tiny.npz", folder))
    return folder, [torch.load(folder / f"{rank}.pt") for rank in (0, 1)]


@pytest.fixture(scope="module")
def alone(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    with pytest.MonkeyPatch.context() as patch:  # so that it cannot use the pair's features
        patch.setenv("GENTOOLS_CACHE", str(folder))
        return runpy.run_path(PROGRAM)["experiments"](Team(), tiny, folder)[0]


@pytest.mark.parametrize(
    "name",
    [
        "plain",
        "accumulated",
        "own network",
        "own objective",
        "tarflow",
        "ordered-tokens",
        "conditions",
        "latents",
        "frozen for a step",
        "101",
        "1",
        "score",
    ],
)
def test_two_processes_give_what_one_does(pair, alone, name):
    first, second = (outcome[0][name] for outcome in pair[1])
    assert_close(first, alone[name], **ROUNDING)
    assert_close(first, second, atol=0, rtol=0)


def test_accumulating_on_two_processes_equals_the_whole_batch_on_one(pair, alone):
    assert_close(pair[1][0][0]["accumulated"], alone["plain"], **ROUNDING)


@pytest.mark.extended
def test_a_port_that_is_taken_is_named(start, tiny_npz, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        job = {"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
        leader = start("-m", "gentools", "train", "--data", tiny_npz, "--out", tmp_path, **job)
        _, said = leader.communicate(timeout=PATIENCE)
    assert f"could not meet the others at 127.0.0.1:{port}" in said and "Traceback" not in said


def test_each_process_draws_only_its_share_with_no_padding(pair):
    assert [outcome[1] for outcome in pair[1]] == [50, 51]


def test_a_budget_in_seconds_ends_at_the_same_step_for_all(pair):
    assert pair[1][0][2] == pair[1][1][2] != []


def test_only_the_leader_uses_its_disk_and_all_hear_of_a_refusal(pair):
    assert [path.name for path in pair[0].glob("disk-*")] == ["disk-0"]
    assert all("batch_size was 7 and is now 8" in outcome[3] for outcome in pair[1])


def test_one_process_resumes_the_run_of_two(pair, alone, tiny):
    training = Training(tiny, pair[0] / "disk-0/handed-over", device="cpu", precision="fp32")
    assert [step.number for step in training] == [4, 5, 6]
    assert_close(training.network.state_dict(), alone["plain"][0], **ROUNDING)


@pytest.mark.posix
@pytest.mark.extended
def test_a_killed_worker_ends_the_job_and_two_nodes_resume_it(start, tiny_npz, tmp_path):
    def train(out):
        flags = "--steps 40 --batch-size 6 --checkpoint-every 5 --precision fp32 --device cpu"
        return ["train", "--data", str(tiny_npz), "--out", str(tmp_path / out), *flags.split()]

    leader, worker = srun(start, "-m", "gentools", *train("run"))
    while not (tmp_path / "run/metrics.csv").exists() and leader.poll() is None:
        time.sleep(0.005)
    worker.kill()
    _, complaint = leader.communicate(timeout=PATIENCE)
    assert leader.returncode == 1 and "lost touch" in complaint and "Traceback" not in complaint

    port = free_port()
    nodes = [start(*torchrun(port, 1, 2, n), "-m", "gentools", *train("run")) for n in (0, 1)]
    said = printed_by(*nodes)
    assert said.count("Resuming") == said.count("with 2 processes") == 1

    assert main(train("alone")) == 0
    resumed, unbroken = (load_file(tmp_path / run / "ema.safetensors") for run in ("run", "alone"))
    assert_close(resumed, unbroken, atol=2e-3, rtol=0)
    steps = np.loadtxt(tmp_path / "run/metrics.csv", delimiter=",", skiprows=1)[:, 0]
    assert steps.tolist() == [*range(1, 41)]


@pytest.mark.extended
def test_the_commands_sample_and_score_as_one_process_does(start, tmp_path, capsys):
    drawing = ["pretrained-digits", "--n", "101", "--steps", "2", "--device", "cpu"]
    printed_by(*srun(start, "-m", "gentools", "sample", *drawing, "--out", tmp_path / "two.npz"))
    assert main(["sample", *drawing, "--out", str(tmp_path / "one.npz")]) == 0
    one, two = (np.load(tmp_path / f"{name}.npz") for name in ("one", "two"))
    assert np.abs(one["arr_0"].astype(int) - two["arr_0"]).max() <= 1
    assert one["arr_1"].tolist() == two["arr_1"].tolist() == [i % 10 for i in range(101)]

    scoring = ["eval", *drawing, "--data", "mnist-5k", "--reference", "300", "--json"]
    two = json.loads(printed_by(*srun(start, "-m", "gentools", *scoring)))
    capsys.readouterr()
    assert main(scoring) == 0
    one = json.loads(capsys.readouterr().out)
    assert two["n"] == 101 and two["frechet"] == pytest.approx(one["frechet"], rel=1e-3)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="NCCL needs two CUDA devices")
def test_two_gpus_give_what_one_does(start, tiny_npz, tmp_path):
    train = ["train", "--data", str(tiny_npz), "--steps", "6", "--precision", "fp32", "--out"]
    printed_by(start(*torchrun(free_port()), "-m", "gentools", *train, tmp_path / "two"))
    assert main([*train, str(tmp_path / "one")]) == 0
    one, two = (
        np.loadtxt(tmp_path / r / "metrics.csv", delimiter=",", skiprows=1) for r in ("one", "two")
    )
    assert two[:, 1] == pytest.approx(one[:, 1], rel=1e-2)
