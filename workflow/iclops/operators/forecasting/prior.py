"""What is believed of an equation before its frames are seen, and the terms that they call for.

Each term is absent, or else its size is normal (a spike and a slab). A term's **size** is its
coefficient times its own root mean square, over that of the change between frames.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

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


class Posterior(NamedTuple):
    mean: np.ndarray
    root: np.ndarray
    """Its covariance is root · rootᵀ."""
    evidence: float
    """The logarithm, up to a constant."""


def triangle(matrix: np.ndarray) -> np.ndarray:
    """R of its QR factorisation, which has the same least-squares problems."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def posterior(
    matrix: np.ndarray, values: np.ndarray, root: np.ndarray, mean: np.ndarray
) -> Posterior:
    """Of θ, if matrix · θ − values and root · (θ − mean) are standard normal.

    `root` is triangular. The normal equations would square a condition number of up to 10⁸.
    """
    stacked = np.empty((len(matrix) + len(root), len(mean) + 1))
    stacked[: len(matrix), :-1], stacked[: len(matrix), -1] = matrix, values
    stacked[len(matrix) :, :-1], stacked[len(matrix) :, -1] = root, root @ mean
    upper = triangle(stacked)
    diagonal, inverse = np.abs(upper.diagonal()), np.linalg.inv(upper[:-1, :-1])
    evidence = np.log(np.abs(root.diagonal()) / diagonal[:-1]).sum() - diagonal[-1] ** 2 / 2
    return Posterior(inverse @ upper[:-1, -1], inverse, evidence)


def selected(
    matrix: np.ndarray,
    values: np.ndarray,
    belief: np.ndarray,
    groups: np.ndarray,
    now: np.ndarray,
    odds: Callable[[np.ndarray], float],
) -> Posterior:
    """The posterior of the likeliest set of terms, by a stepwise search from the present one.

    Terms of one group come and go together, and `odds` gives further log-odds of any sizes. The
    root allows for the terms that were left out, too.
    """
    chances, means, deviations = belief
    # A size far from the expected one widens its slab, as a heavy tail would.
    deviations = np.maximum(deviations, np.abs(now - means) * (now != 0))
    members = {group: groups == group for group in np.unique(groups)}
    gains = {group: logit(chances[each].mean()) for group, each in members.items()}

    @cache
    def given(chosen: frozenset[int]) -> Posterior:
        used = reduce(np.logical_or, map(members.__getitem__, chosen), np.zeros(len(now), bool))
        found = posterior(matrix[:, used], values, np.diag(1 / deviations[used]), means[used])
        mean, root = np.zeros(len(now)), np.zeros((len(now), len(found.mean)))
        mean[used], root[used] = found.mean, found.root
        return Posterior(
            mean, root, found.evidence + sum(map(gains.__getitem__, chosen)) + odds(mean)
        )

    def score(chosen: frozenset[int]) -> float:
        return given(chosen).evidence

    def searched(chosen: frozenset[int]) -> frozenset[int]:
        while True:
            best = max((chosen ^ {group} for group in members), key=score)
            if not score(best) > score(chosen):
                rivals = sorted(members.keys() - chosen, key=lambda group: -score(chosen | {group}))
                swaps = [chosen ^ {ours, rival} for ours in chosen for rival in rivals[:8]]
                best = max(swaps, key=score, default=best)
            if not score(best) > score(chosen):
                return chosen
            chosen = best

    starts = [frozenset(groups[now != 0]), frozenset(members if len(members) <= 32 else ())]
    best = given(chosen := max(map(searched, starts), key=score))
    roots = [best.root]
    for group in sorted(members.keys() - chosen):
        other = given(chosen | {group})
        if (chance := expit(other.evidence - best.evidence)) > 1e-3:
            # The columns that belong to this group are what it adds to the uncertainty.
            spread = other.root[:, np.cumsum(other.mean != 0)[members[group]] - 1]
            roots.append(np.sqrt(chance) * np.column_stack([other.mean - best.mean, spread]))
    given.cache_clear()
    return best._replace(root=np.hstack(roots))
