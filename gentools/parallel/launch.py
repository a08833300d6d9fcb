"""Set up the process group from the environment variables that torchrun or SLURM's srun sets."""

import gc
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import NamedTuple

import torch
import torch.distributed as dist

from gentools._devices import pick_device, requested
from gentools.parallel.team import ALONE, Team


class Ranks(NamedTuple):
    """This process's number in the job, the number of processes, and its number on its machine."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0


@contextmanager
def join(device: str = "auto") -> Iterator[Team]:
    """Join the processes that the launcher started, and yield their process group as a `Team`.

    The launcher is torchrun or srun. Without one, the group is this process alone. With CUDA, each
    process is given its own GPU, unless `device` is "cpu".
    """
    rank, world_size, local_rank = read_ranks(os.environ)
    if world_size == 1:
        yield ALONE
        return

    if requested(device) != "cpu" and torch.cuda.is_available():
        # SLURM may show each process only its own GPU, as number 0.
        torch.cuda.set_device(local_rank % torch.cuda.device_count())
    device_type = pick_device(device).type
    if device_type == "mps":
        raise ValueError("several processes cannot share an Apple GPU; use the device 'cpu'")

    address, port = rendezvous(os.environ)
    os.environ.update(MASTER_ADDR=address, MASTER_PORT=port)
    if os.name == "nt":  # On Windows, torch asks for libuv although it is built without it.
        os.environ.setdefault("USE_LIBUV", "0")
    # torch imports this module later anyway. If a process group exists by then, the module keeps
    # it in default arguments. The group's threads then never end, and they can abort the exit.
    import_module("torch.distributed.nn.functional")
    backend = "cpu:gloo,cuda:nccl" if device_type == "cuda" else "gloo"
    try:
        dist.init_process_group(backend, rank=rank, world_size=world_size)
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise ConnectionError(
            f"process {rank} could not meet the others at {address}:{port}.\n{reason}"
        ) from error

    team = Team(rank, world_size)
    yield team
    # An error skips the rest on purpose, because waiting for the other processes might never end.
    team.gather("done")
    gc.collect()  # An uncollected DDP wrapper keeps threads alive, and they can abort the exit.
    dist.destroy_process_group()


def read_ranks(variables: Mapping[str, str]) -> Ranks:
    """Return this process's ranks, from the launcher's environment `variables`."""
    has_slurm_tasks = "SLURM_PROCID" in variables and "SLURM_NTASKS" in variables
    # An sbatch script without srun is one process, however many tasks it has reserved.
    is_batch_script = variables.get("ENVIRONMENT") == "BATCH"

    # torchrun's variables come first, because srun may have started torchrun on each machine.
    if "RANK" in variables and "WORLD_SIZE" in variables:
        names = "RANK", "WORLD_SIZE", "LOCAL_RANK"
    elif "SLURM_STEP_NUM_TASKS" in variables:
        names = "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"
    elif has_slurm_tasks and not is_batch_script:
        names = "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"
    else:
        return Ranks()

    values = [variables.get(name, "0") for name in names]
    if all(value.isdecimal() for value in values):
        ranks = Ranks(*map(int, values))
        if ranks.rank < ranks.world_size:
            return ranks
    given = ", ".join(f"{name}={variables.get(name)}" for name in names)
    raise ValueError(f"the launcher's variables make no sense: {given}")


def rendezvous(variables: Mapping[str, str]) -> tuple[str, str]:
    """Return the address and the port at which rank 0 waits for the other processes.

    They are MASTER_ADDR and MASTER_PORT, if those are set. Under SLURM, the defaults are the job's
    first node and a port that depends on the job, so that jobs on one node use different ports.
    """
    address, port = "", ""
    nodes = variables.get("SLURM_STEP_NODELIST") or variables.get("SLURM_JOB_NODELIST")
    if nodes:
        # Replace each range by its first number, so "gpu[07-09],big1" starts with "gpu07".
        address = re.sub(r"\[(\d+)[^]]*]", r"\1", nodes).split(",")[0]
        job = int(variables.get("SLURM_JOB_ID", 0))
        step = int(variables.get("SLURM_STEP_ID", 0))
        port = str(20_000 + (16 * job + step) % 10_000)

    address = variables.get("MASTER_ADDR", address)
    port = variables.get("MASTER_PORT", port)
    if not address or not port:
        raise ValueError("several processes need MASTER_ADDR and MASTER_PORT; torchrun sets them")
    return address, port
