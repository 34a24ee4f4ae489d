"""Start the further processes of a training that shares its batches.

The job's own process has the rank 0, and the others are its **helpers**. In a Slurm job that has a
task for each process, `srun` starts them on the job's nodes.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from uuid import uuid4

from iclops.core.bundle import LAUNCHER, SOCKET_VARIABLE
from iclops.core.job import Team
from iclops.pipeline.cache import store

_VARIABLE = "ICLOPS_TEAM"
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


@contextmanager
def gathered(module: str, address: str, size: int, device: str) -> Iterator[Team | None]:
    """The leader's place in a team of this size, whose helpers end with the block."""
    if size == 1:
        yield None
        return
    import torch

    # A run that is itself inside an allocation has a step, or another number of tasks.
    is_submitted = os.environ.get("SLURM_NTASKS") == str(size) and "SLURM_STEP_ID" not in os.environ
    if not is_submitted or os.environ.get("SLURM_JOB_NUM_NODES") == "1":
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):  # no port faces the network
            os.environ.setdefault(variable, _LOOPBACK)
    if not is_submitted:
        torch.set_num_threads(max(1, torch.get_num_threads() // size))
    # NCCL refuses processes that share a card.
    has_cards = device != "cpu" and (is_submitted or torch.cuda.device_count() >= size)
    meeting = (store.scratch(address) / f"meeting-{uuid4().hex}").resolve()
    leader = Team(0, size, str(meeting), "nccl" if has_cards else "gloo")
    variables = {name: value for name, value in os.environ.items() if name != SOCKET_VARIABLE}
    variables["OMP_NUM_THREADS"] = str(torch.get_num_threads())
    command = [sys.executable, "-P", str(LAUNCHER), module, address]
    starts: list[tuple[list[str], int | None]] = (
        [(["srun", f"--ntasks={size}", "--cpu-bind=none", *command], None)]
        if is_submitted
        else [([*command, str(os.getpid())], rank) for rank in range(1, size)]
    )
    with ExitStack() as helpers:
        for words, rank in starts:
            told = {_VARIABLE: json.dumps([rank, *leader[1:], device])}
            helper = helpers.enter_context(subprocess.Popen(words, env=variables | told))
            helpers.callback(helper.terminate)
        yield leader


def is_helper() -> bool:
    return _VARIABLE in os.environ


def place() -> tuple[Team, str] | None:
    """A helper's place and device. None for `srun`'s first task, which the leader replaces."""
    rank, size, meeting, backend, device = json.loads(os.environ[_VARIABLE])
    on_node = int(os.environ["SLURM_LOCALID"]) if rank is None else rank
    rank = int(os.environ["SLURM_PROCID"]) if rank is None else rank
    if device != "cpu":
        import torch

        device = f"cuda:{(int(device.removeprefix('cuda:')) + on_node) % torch.cuda.device_count()}"
    return (Team(rank, size, meeting, backend), device) if rank else None
