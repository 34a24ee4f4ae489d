"""Which trainings go to a GPU, and how much of a card each takes.

With `device: auto`, a GPU should never make a study later. So the estimates here assume a quick CPU
and a modest GPU, and a training that is in doubt stays on the CPU.
"""

from dataclasses import replace
from typing import NamedTuple

from iclops.pipeline.config.schema import Study
from iclops.pipeline.jobs.devices import SHARES
from iclops.pipeline.plan.needs import Needs

_START_SECONDS = 10  # to load CUDA's libraries and kernels
_GAP_SECONDS = 1e-3  # that a step's small kernels keep a card busy, whatever their size
_CUDA_MB = 2000  # of the host's memory
_SHARING_MB = 2000  # a job that needs more memory than this has a card to itself


class Machine(NamedTuple):
    cores: int
    gpus: int


class OnGpu(NamedTuple):
    needs: Needs
    shared: bool
    """Whether it leaves its card so idle that a few such jobs can use one together."""


def for_gpu_rules(steps: dict[str, Needs], study: Study) -> dict[str, OnGpu]:
    """The steps that the config sends to a GPU or, with `auto`, that one alone would speed up."""
    able = {address: _on_gpu(each, study) for address, each in steps.items() if each.workload}
    if study.device == "auto":
        return {a: job for a, job in able.items() if _is_quicker(steps[a], job, rivals=1)}
    return able if study.device == "cuda" else {}


def on_machine(steps: dict[str, Needs], study: Study, machine: Machine) -> dict[str, OnGpu]:
    """Those of them that gain on this machine, where many cores can beat a queue for few cards."""
    jobs = for_gpu_rules(steps, study) if machine.gpus else {}
    if study.device == "cuda":
        return jobs
    placed = {}
    for address, job in jobs.items():
        cpu_places = min(len(jobs), max(1, machine.cores // steps[address].threads))
        gpu_places = machine.gpus * (SHARES if job.shared else 1)
        if _is_quicker(steps[address], job, rivals=-(-cpu_places // gpu_places)):
            placed[address] = job
    return placed


def _is_quicker(needs: Needs, job: OnGpu, rivals: int) -> bool:
    """Whether a GPU does this many such jobs in turn before CPUs do them side by side."""
    assert needs.workload is not None
    on_cpu = needs.workload.steps * needs.workload.core_seconds / needs.threads
    return rivals * job.needs.seconds < on_cpu


def _on_gpu(needs: Needs, study: Study) -> OnGpu:
    work = needs.workload
    assert work is not None
    busy = _GAP_SECONDS + work.core_seconds / work.speedup
    step = busy if study.cuda_graphs and work.replayable else max(busy, work.launch_seconds)
    seconds = _START_SECONDS + work.steps * step
    idle = SHARES * work.steps * busy <= seconds
    asked = replace(needs, threads=1, mem_mb=needs.mem_mb + _CUDA_MB, seconds=seconds)
    return OnGpu(asked, idle and needs.mem_mb <= _SHARING_MB)
