"""How far a run has come, and how long the rest will take."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from iclops.pipeline.plan.needs import Needs

_TRUST = 5.0  # seconds of estimated work that count as much as the estimate itself


class Progress:
    """Each job has an estimated time, which is corrected by the finished jobs of the same entry.

    `specs` has the spec of each job by its address, or None for a job that publishes.
    """

    def __init__(
        self,
        study: str,
        specs: dict[str, dict[str, Any] | None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.study, self._clock, self._began = study, clock, clock()
        self._entry = {a: spec["entry"] if spec else "publish" for a, spec in specs.items()}
        self._estimate = {
            a: s["needs"]["seconds"] if s else Needs.seconds for a, s in specs.items()
        }
        self._left = set(specs)
        self._estimated: dict[str, float] = defaultdict(lambda: _TRUST)
        self._taken: dict[str, float] = defaultdict(lambda: _TRUST)
        self._busy = 0.0
        self.total, self.done = len(specs), 0
        self.running: dict[str, float] = {}
        """When each running job started."""

    def start(self, address: str) -> None:
        self.running[address] = self._clock()
        self._left.add(address)

    def finish(self, address: str) -> None:
        seconds = self._end(address)
        self._estimated[self._entry[address]] += self._estimate[address]
        self._taken[self._entry[address]] += seconds
        self.done += 1

    def fail(self, address: str) -> None:
        self._end(address)

    @property
    def elapsed(self) -> float:
        return self._clock() - self._began

    def seconds_left(self) -> float | None:
        """None until a job has ended."""
        if not self.done:
            return None
        now = self._clock()
        spent = {address: now - started for address, started in self.running.items()}
        # A job that overruns its estimate is taken to need a fifth as long again.
        rests = [max(self._likely(a) - spent.get(a, 0), spent.get(a, 0) / 5) for a in self._left]
        side_by_side = max(1.0, (self._busy + sum(spent.values())) / max(self.elapsed, 1e-9))
        return max([sum(rests) / side_by_side, *rests])

    def share_done(self) -> float:
        """The share of the whole run's time that has passed."""
        left = self.seconds_left()
        return 0.0 if left is None else self.elapsed / max(self.elapsed + left, 1e-9)

    def _likely(self, address: str) -> float:
        entry = self._entry[address]
        return self._estimate[address] * self._taken[entry] / self._estimated[entry]

    def _end(self, address: str) -> float:
        seconds = self._clock() - self.running.pop(address, self._clock())
        self._left.discard(address)
        self._busy += seconds
        return seconds


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
