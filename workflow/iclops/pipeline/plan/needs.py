"""What a job asks of a cluster. Estimates are generous, and a retry asks for more."""

import math
from dataclasses import dataclass

from iclops.training.settings import LAUNCH_SECONDS

QUICK_CORE_FLOPS = 1e11  # in float32
_FLOPS = 1e10  # of one slow core
_LARGE_STEP = 2e10


@dataclass(frozen=True)
class Workload:
    """The size of a training, which decides whether a GPU would finish it sooner."""

    steps: int
    core_seconds: float
    """A step's time on one quick core."""
    launch_seconds: float = LAUNCH_SECONDS
    """The time that Python takes to launch a step's kernels on a GPU."""
    speedup: float = 300
    """How many cores a modest GPU equals at this arithmetic."""
    replayable: bool = True
    """Whether a CUDA graph can spare those launches."""


@dataclass(frozen=True)
class Needs:
    mem_mb: int = 1000
    runtime: int = 5
    """The time limit, in minutes."""
    threads: int = 1
    seconds: float = 0.3
    """The likely time on a CPU. The progress bar starts from it, and corrects it as jobs end."""
    workload: Workload | None = None
    """For a step that can run on a GPU. `placement.py` decides whether it does."""


def needs(size: float = 0, flops: float = 0, torch: bool = False, step_flops: float = 0) -> Needs:
    """Estimate from the bytes that a job holds, and its arithmetic in all and in one step."""
    threads = 4 if step_flops > _LARGE_STEP else 1
    slowest = flops / (_FLOPS * threads**3)
    # A large training is meant for a GPU. If it needs longer than a day, it resumes.
    minutes = math.ceil(min(24 * 60, 5 + 2 * slowest / 60))
    memory = int((1200 if torch else 600) + size / 1e6)
    return Needs(memory, minutes, threads, seconds=Needs.seconds + slowest / 7)
