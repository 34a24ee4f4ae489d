"""Time and memory of one call."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from threadpoolctl import threadpool_limits

from iclops.core.memory import peak_mb

_ROUNDS = 3


@dataclass(frozen=True)
class Row:
    case: str
    peer: str
    seconds: float
    peer_seconds: float
    peak_mb: float
    """The peak resident memory of the process during our call."""
    note: str = ""


def timed(call: Callable[[], object], budget: float = 2.0) -> float:
    """The median over repeated calls. The first warms up, unless it uses up the budget alone."""
    times: list[float] = []
    while sum(times) < budget:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return median(times[1:] or times)


def timed_with_memory(call: Callable[[], object]) -> tuple[float, float]:
    with suppress(OSError):  # Linux alone can reset the peak
        Path("/proc/self/clear_refs").write_text("5")
    return timed(call), peak_mb()


def best_times(*calls: Callable[[], object], rounds: int = _ROUNDS) -> list[float]:
    """Each call's best round, on one thread or on all. They take turns, to share the noise."""
    times = []
    for threads in (None, 1) * rounds:
        with threadpool_limits(threads):
            times.append([timed(call, budget=0.5) for call in calls])
    return list(map(min, zip(*times, strict=True)))


def beside(
    case: str,
    peer: str,
    ours: Callable[[], object],
    theirs: Callable[[], object],
    note: str = "",
    rounds: int = _ROUNDS,
) -> Row:
    _, peak = timed_with_memory(ours)
    seconds, peer_seconds = best_times(ours, theirs, rounds=rounds)
    return Row(case, peer, seconds, peer_seconds, peak, note)
