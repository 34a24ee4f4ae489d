"""Find the GPUs that work, and spread a machine's jobs over them."""

import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from iclops.core.errors import IclopsError
from iclops.core.fingerprint import PACKAGE
from iclops.pipeline.locks import WAITING, lock

log = logging.getLogger(__name__)

SHARES = 4
"""How many small trainings one card takes at a time."""

_BUSY_SECONDS = 5


class Device(NamedTuple):
    torch_name: str
    name: str
    identity: str = ""
    """It is the same whatever CUDA_VISIBLE_DEVICES says."""


CPU = Device("cpu", "cpu")


class Survey(NamedTuple):
    gpus: list[Device]
    faults: list[str]
    """Why torch cannot use the machine's other GPUs."""

    def remark(self) -> str:
        if not self.faults:
            return "torch finds no GPU here"
        causes = "; ".join(self.faults)
        remark = f"torch cannot use a GPU here ({causes})"
        if "driver" in causes or "kernel" in causes:
            remark += "; docs/training.md says how to install another build"
        return remark

    def insist(self) -> None:
        """Fail, as `device: cuda` should, unless there is a GPU."""
        if not self.gpus:
            raise IclopsError(f"device is cuda, but {self.remark()}. Set it to `auto` or `cpu`")


def survey(try_each: bool = True) -> Survey:
    """Trying a card takes a second and some of its memory, so a job tries only the one it takes."""
    import torch

    try:
        # Torch counts cards without starting CUDA, so a driver that is too old fails only here.
        cards = list(_cards())
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return Survey([], [_first_sentence(error)])
    gpus = [Device(f"cuda:{index}", card.name, str(card.uuid)) for index, card in enumerate(cards)]
    faults = {gpu: fault for gpu in gpus if try_each and (fault := _fault(gpu))}
    return Survey([gpu for gpu in gpus if gpu not in faults], list(faults.values()))


def _cards() -> Iterator[Any]:
    import torch

    with suppress(AssertionError):  # torch counts by NVML, which under MIG has more than CUDA
        yield from map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))


def survey_apart() -> Survey:
    """Survey in a process of its own, which keeps torch and CUDA out of Snakemake's."""
    code = f"import json, {__name__} as devices; print(json.dumps(devices.survey()))"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True
    )
    if done.returncode:
        return Survey([], [done.stderr.strip().rpartition("\n")[2] or "it crashes on trying one"])
    gpus, faults = json.loads(done.stdout.splitlines()[-1])
    return Survey([Device(*gpu) for gpu in gpus], faults)


def _fault(gpu: Device) -> str | None:
    """A build that has no kernels for a card fails only once it is asked to run one."""
    import torch

    try:
        torch.ones(2, device=gpu.torch_name).sum().item()
    except RuntimeError as error:
        return f"{gpu.name}: {_first_sentence(error)}"
    return None


def _first_sentence(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0]


@contextmanager
def claim_device(setting: str, shared: bool = False) -> Iterator[Device]:
    """The CPU, or a GPU that is held until the block ends.

    A run starts no more jobs than its GPUs have room for, so a job waits only for another run's.
    """
    found = Survey([], []) if setting == "cpu" else survey(try_each=False)
    while found.gpus:
        gpu, held = _take(found.gpus, shared)
        with held:
            if not (fault := _fault(gpu)):
                yield gpu
                return
        if "busy" in fault:  # a card can be set to serve one process at a time
            log.info("%s%s, which another process holds", WAITING, gpu.name)
            found.gpus.append(found.gpus.pop(found.gpus.index(gpu)))
            time.sleep(_BUSY_SECONDS)
        else:
            found.gpus.remove(gpu)
            found.faults.append(fault)
    if setting == "cuda":
        found.insist()
    if setting == "auto":
        log.warning("%s. Training on the CPU", found.remark())
    yield CPU


def _take(gpus: list[Device], shared: bool) -> tuple[Device, IO[bytes]]:
    """A card has one place for a large job. Small ones avoid such a card if there is another."""
    if shared:
        taken = set(filter(_has_large_job, gpus))
        places = [(gpu, f"-{share}") for share in range(SHARES) for gpu in gpus]
        places.sort(key=lambda place: place[0] in taken)
    else:
        places = [(gpu, "") for gpu in gpus]
    waited = 0
    while True:
        for gpu, place in places:
            if held := lock(_lock_path(gpu, place)):
                return gpu, held
        if waited % 60 == 2:  # `_has_large_job` holds a lock for a moment, which is no news
            log.info("%sa GPU, since the jobs of another run hold them all", WAITING)
        time.sleep(1)
        waited += 1


def _has_large_job(gpu: Device) -> bool:
    if held := lock(_lock_path(gpu)):
        held.close()
    return not held


def _lock_path(gpu: Device, place: str = "") -> Path:
    return Path(tempfile.gettempdir()) / f"iclops-gpu-{gpu.identity}{place}.lock"
