"""What is believed of an equation before its frames are seen.

Each term is absent, or else its size is normal (a spike and a slab). A term's **size** is its
coefficient times its own root mean square, over that of the change between frames.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from iclops.operators.equations.terms import Term

_VAGUE = 0.5, 0.0, 3.0
_LEAST_CHANCE = 0.002


@dataclass(frozen=True)
class Prior:
    kinds: Mapping[str, Sequence[float]]
    """For each kind of term: its chance, and the mean and deviation of its size."""

    @classmethod
    def learned(cls, equations: Iterable[Mapping[Term, float]]) -> Self:
        """From the sizes in fitted equations, which are 0 for the terms that were not needed."""
        by_kind = defaultdict(list)
        for term, size in (item for equation in equations for item in equation.items()):
            by_kind[term.kind].append(size)
        kinds = {}
        for kind, sizes in by_kind.items():
            # Sizes under a hundredth only mend a solver's errors.
            used = np.clip([size for size in sizes if abs(size) > 0.01], -5, 5)
            mean = used.sum() / (len(used) + 2)
            deviation = np.sqrt((np.square(used - mean).sum() + 2) / (len(used) + 2))
            chance = np.clip((len(used) + 0.5) / (len(sizes) + 1), _LEAST_CHANCE, 0.95)
            kinds[kind] = [float(chance), float(mean), float(deviation)]
        return cls(kinds)

    def of(self, terms: Sequence[Term]) -> np.ndarray:
        """The chances, means and deviations. A kind that training never met is rare."""
        unknown = (0.05, 0.0, 1.0) if self.kinds else _VAGUE
        return np.array([self.kinds.get(term.kind, unknown) for term in terms]).T
