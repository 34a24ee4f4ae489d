"""A user's samples in named groups, such as the batches of an experiment."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion

FEWEST_ROWS = 6
"""A group is split into test, validation and training rows, and each part needs two."""
MOST_PAIRS = 400


@dataclass(frozen=True)
class GroupedRows:
    values: np.ndarray
    """One sample a row."""
    groups: np.ndarray
    """For each row, the place of its group in `names`."""
    names: list[str]
    labels: np.ndarray | None = None
    """For each row, the number of its label."""
    columns: list[str] | None = None

    def pairs(self, sources: tuple[str, ...], targets: tuple[str, ...]) -> list[tuple[int, int]]:
        """Each of these sources with each other one of these targets. No names means all."""
        sides = [list(map(self._find, side or self.names)) for side in (sources, targets)]
        if (count := len(sides[0]) * len(sides[1]) - len({*sides[0]} & {*sides[1]})) > MOST_PAIRS:
            raise IclopsError(
                f"the groups make {count:,} pairs, and the limit is {MOST_PAIRS}; "
                "choose some with `sources` or `targets`"
            )
        if not count:
            raise IclopsError(f"a pair needs another group than '{self.names[sides[0][0]]}'")
        return [(source, target) for source, target in product(*sides) if source != target]

    def _find(self, name: str) -> int:
        if name not in self.names:
            raise IclopsError(f"no group '{name}'; {suggestion(name, self.names)}")
        return self.names.index(name)
