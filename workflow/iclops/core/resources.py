"""What a job asks of a machine."""

from math import inf
from typing import Literal, NamedTuple

Gpu = Literal["cannot", "can", "gains"]
"""Whether a training can use a GPU, and whether that makes it quicker."""


class Resources(NamedTuple):
    held: float = 0
    """The bytes that the job holds. Estimates are generous, and a retry asks for more."""
    torch: bool = False
    large: bool = False
    """Whether its arithmetic gains from several threads."""
    gpu: Gpu = "cannot"
    seconds: float = inf
    """A guess at its time on one core. Steps that are known to be short share a job."""
    processes: int = 1
    """Those that work together on it. Each needs all of the above."""

    def plus(self, held: float) -> "Resources":
        return self._replace(held=self.held + held)

    @property
    def mem_mb(self) -> int:
        return int((1200 if self.torch else 600) + self.held / 1e6) * self.processes


def network(step_bytes: float, steps: int, large: bool | None = None) -> Resources:
    """For training a torch network. A GPU repays its start only on many steps of some size."""
    gains = step_bytes > 2e7 and steps >= 1000
    is_large = step_bytes > 3e8 if large is None else large
    seconds = steps * (1e-3 + 5e-10 * step_bytes)
    return Resources(step_bytes, True, is_large, "gains" if gains else "can", seconds)
