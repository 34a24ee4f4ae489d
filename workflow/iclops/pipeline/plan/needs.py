"""What a job asks of a cluster. Estimates are generous, and a retry asks for more."""

import math

from iclops.pipeline.plan.step import Needs

_FLOPS = 1e10  # of one slow core
_LARGE_STEP = 2e10


def needs(
    size: float = 0, flops: float = 0, torch: bool = False, gpu: bool = False, step_flops: float = 0
) -> Needs:
    """From the bytes that it holds and its arithmetic, in all and in one training step."""
    threads = 4 if step_flops > _LARGE_STEP else 1
    # A large training is meant for a GPU. If it needs longer than a day, it resumes.
    minutes = min(24 * 60, 5 + 2 * flops / (_FLOPS * threads**3) / 60)
    return Needs(int((1200 if torch else 600) + size / 1e6), math.ceil(minutes), threads, int(gpu))
