"""Bayesian linear regression, and the choice of the terms that it should have."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

_TRIED = 4  # of the additions and the removals that look best by a formula
_MOST_AT_ONCE = 64

Groups = frozenset[int]


class Posterior(NamedTuple):
    mean: np.ndarray
    root: np.ndarray
    """Its covariance is root · rootᵀ."""
    evidence: float
    """The logarithm, up to a constant."""
    open_root: np.ndarray | None = None
    """The root if every term were allowed, where some were left out."""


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


class Selection:
    """A regression in which each term is absent, or else normal: a spike and a slab.

    `belief` has the terms' chances, means and deviations. Terms of one group come and go together,
    and `odds` gives further log-odds of any sizes.
    """

    def __init__(
        self,
        matrix: np.ndarray,
        values: np.ndarray,
        belief: np.ndarray,
        groups: np.ndarray,
        odds: Callable[[np.ndarray], float],
    ) -> None:
        self.matrix, self.values, self.odds = matrix, values, odds
        chances, self.means, self.deviations = belief
        self.groups = np.unique(groups, return_inverse=True)[1]
        self.gains = logit(np.bincount(self.groups, chances) / np.bincount(self.groups))
        self._known: dict[Groups, Posterior] = {}

    def likeliest(self, now: np.ndarray) -> Posterior:
        """By a stepwise search from the terms in use, and from all of them.

        The root's further columns allow for the terms that were left out.
        """
        everything = range(len(self.gains) * (len(self.gains) <= _MOST_AT_ONCE))
        starts = frozenset(self.groups[now != 0]), frozenset(everything)
        best = self._given(chosen := max(map(self._searched, starts), key=self._score))
        roots = [best.root]
        for group in self._additions(chosen)[: 2 * _TRIED]:
            other = self._given(chosen | {group})
            if (chance := expit(other.evidence - best.evidence)) > 1e-3:
                own = other.root[:, (self.groups == group)[self._used(chosen | {group})]]
                roots.append(np.sqrt(chance) * np.column_stack([other.mean - best.mean, own]))
        whole = self._given(frozenset(range(len(self.gains))))
        return best._replace(root=np.hstack(roots), open_root=whole.root)

    def _searched(self, chosen: Groups) -> Groups:
        while True:
            best = max(
                (chosen - {g} for g in self._removals(chosen)[:2]), key=self._score, default=chosen
            )
            if not self._score(best) > self._score(chosen):
                wider = [chosen | {group} for group in self._additions(chosen)[:_TRIED]]
                swaps = [each - {g} for each in wider for g in self._removals(each)[:2]]
                best = max([*wider, *swaps], key=self._score, default=chosen)
            if not self._score(best) > self._score(chosen):
                return chosen
            chosen = best

    def _used(self, chosen: Groups) -> np.ndarray:
        is_chosen = np.zeros(len(self.gains), bool)
        is_chosen[list(chosen)] = True
        return is_chosen[self.groups]

    def _given(self, chosen: Groups) -> Posterior:
        if chosen not in self._known:
            used = self._used(chosen)
            slab = np.diag(1 / self.deviations[used]), self.means[used]
            found = posterior(self.matrix[:, used], self.values, *slab)
            mean, root = np.zeros(len(used)), np.zeros((len(used), len(found.mean)))
            mean[used], root[used] = found.mean, found.root
            evidence = found.evidence + self.gains[list(chosen)].sum() + self.odds(mean)
            self._known[chosen] = Posterior(mean, root, evidence)
        return self._known[chosen]

    def _score(self, chosen: Groups) -> float:
        return self._given(chosen).evidence

    def _removals(self, chosen: Groups) -> list[int]:
        """The groups in use, with the least needed first."""
        found, used = self._given(chosen), self._used(chosen)
        worth = self._worth(used, found.mean[used], np.square(found.root[used]).sum(axis=1))
        return sorted(chosen, key=worth.__getitem__)

    def _additions(self, chosen: Groups) -> list[int]:
        """The other groups, with the most promising first."""
        used = self._used(chosen)
        slab = np.column_stack([np.diag(1 / self.deviations), self.means / self.deviations])[used]
        stacked = np.vstack([np.column_stack([self.matrix, self.values]), slab])
        order = [*np.flatnonzero(used), *np.flatnonzero(~used), -1]
        # What the terms in use leave of each other column, and of the values.
        left = triangle(stacked[:, order])[used.sum() :, used.sum() :]
        precisions = self.deviations[~used] ** -2
        variances = 1 / (np.square(left[:, :-1]).sum(axis=0) + precisions)
        means = variances * (left[:, -1] @ left[:, :-1] + precisions * self.means[~used])
        worth = self._worth(~used, means, variances)
        return sorted(set(range(len(worth))) - chosen, key=lambda group: -worth[group])

    def _worth(self, terms: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Each group's log-odds by Savage and Dickey's ratio, were its terms independent."""
        deviations = self.deviations[terms]
        each = means**2 / variances - (self.means[terms] / deviations) ** 2
        each += np.log(variances / deviations**2)
        return self.gains + np.bincount(self.groups[terms], each / 2, len(self.gains))
