"""A learned prior that has read one prompt."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from iclops.common.columns import Rows, lined_up
from iclops.common.errors import IclopsError
from iclops.common.streams import stream
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.posterior import Determined
from iclops.systems.prior.solver import Errors, PriorSolver
from iclops.trained.arrays import as_table, like
from iclops.trained.rounding import rounding_steps

_CONTRADICTION = 0.01
"""The share of a label that may go unexplained, as rounding, beyond the stated noise."""
_MOST_CANDIDATES = 1000
_REROUNDINGS, _STUDENT = 2, 2.92
"""The draws that measure what rounding does, and the 90% factor of Student's law for so few."""


class Prompted:
    """What `condition` returns. The prompt is worked through once, so that queries are cheap."""

    def __init__(self, solver: PriorSolver, x: Rows, y: Rows) -> None:
        self._solver, self._x, self._y = solver, x, y
        with np.errstate(all="ignore"):
            pairs = _checked_pairs(solver, x, y)
            try:
                self._belief = solver.condition(pairs)
                is_foreign = solver.cannot_explain(self._belief)
            except np.linalg.LinAlgError as error:
                raise IclopsError(
                    f"{y.where} is too large or too small beside {x.where} for this model; check "
                    "their units"
                ) from error
        if is_foreign:
            warnings.warn(
                "the prior cannot explain this prompt: its task is unlike the training tasks, or "
                "its pairs are noisy, in other units or in other rows than their partners. The "
                "error bounds may be too low",
                stacklevel=4,
            )

    @property
    def _names(self) -> list[str] | None:
        """Those of the answers' columns."""
        return self._y.as_given(self._y.values[:0])[1]

    def solve(self, query: Any) -> Any:
        """Predict y for each row x of `query`."""
        with np.errstate(all="ignore"):
            answer, _ = self._y.as_given(self._rows("query", query) @ self._belief.operator.T)
        if not np.isfinite(answer).all():
            raise IclopsError("the answer is too large for float64; scale the query down")
        return like(query, answer.ravel() if np.ndim(query) == 1 else answer)

    def errors(self, query: Any) -> Errors:
        """The `estimate` and the 90% `bound` of each answer's error, as shares of its norm."""
        rows = self._rows("query", query)
        rows = rows / _sizes(rows)
        errors = self._solver.errors(self._belief, rows)
        if not self._rerounded:
            return errors
        operator, norms = self._belief.operator, self._solver.whitening.squared_norms
        moved = np.mean([norms(rows @ (other - operator).T) for other in self._rerounded], axis=0)
        whole = norms(rows @ operator.T)
        share = np.sqrt(moved / np.where(whole > 0, whole, 1))
        return Errors(np.hypot(errors.estimate, share), np.hypot(errors.bound, _STUDENT * share))

    @cached_property
    def _rerounded(self) -> list[np.ndarray]:
        """Estimates of G from pairs that are moved at random, as far as saving has moved them."""
        x_steps, y_steps = rounding_steps(self._x.values), rounding_steps(self._y.values)
        if self._solver.whitening.noise or not y_steps.any():
            return []
        rng, operators = stream(0, "rounding"), []
        for _ in range(_REROUNDINGS):
            x = self._x.values + x_steps * rng.uniform(-0.5, 0.5, x_steps.shape)
            y = self._y.values + y_steps * rng.uniform(-0.5, 0.5, y_steps.shape)
            pairs = Pairs.of(x / _sizes(x), y / _sizes(x), len(x), self._solver.whitening.root)
            operators.append(self._solver.condition(pairs).operator)
        return operators

    def most_informative(self, candidates: Any) -> int:
        """The row of `candidates`, counted from 0, whose solution would teach the model most."""
        table = as_table("candidates", candidates, self._solver.whitening.dim)
        if table.length > _MOST_CANDIDATES:
            raise IclopsError(f"{table.where} has over {_MOST_CANDIDATES:,} rows, the limit")
        rows = self._rows(table.where, table)
        if isinstance(self._belief, Determined):
            warnings.warn("the prompt fixes the system, so no pair is needed", stacklevel=2)
        if not self._solver.whitening.noise:
            rows = rows / _sizes(rows)
        return self._solver.most_informative(self._belief, rows)

    def _rows(self, name: str, given: Any) -> np.ndarray:
        dim = self._solver.whitening.dim
        return lined_up(as_table(name, given, dim), self._x.names, dim, alike=True).values


def _sizes(rows: np.ndarray) -> np.ndarray:
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    return np.where(sizes > 0, sizes, 1)


def _checked_pairs(solver: PriorSolver, x: Rows, y: Rows) -> Pairs:
    """Refuse a prompt that is blank, or that no invertible matrix fits."""
    if not x.values.any():
        raise IclopsError(f"the prompt is empty: {x.where} holds only zeros")
    noise, root = solver.whitening.noise, solver.whitening.root
    # A clean pair says the same at any scale, so each is brought to one size.
    sizes = 1 if noise else _sizes(x.values)
    inputs, outputs = x.values / sizes, y.values / sizes
    pairs = Pairs.of(inputs, outputs, len(inputs), root)
    usual = np.median(np.abs(outputs[inputs.any(axis=1)]).max(axis=1))
    misfit = np.sqrt(np.mean(pairs.misfit**2, axis=1))
    allowed = _CONTRADICTION * usual + noise * (2 + 5 / np.sqrt(len(root)))
    if misfit.max() > allowed:
        worst = np.flatnonzero(misfit > max(allowed, 0.5 * misfit.max())) + 1
        rows = ", ".join(map(str, worst[:6])) + (" and others" if len(worst) > 6 else "")
        raise IclopsError(
            f"the pairs contradict each other: no linear map takes {x.where} to {y.where}, and the "
            f"misfit is greatest in row{'s' * (len(worst) > 1)} {rows}. If the outputs are noisy, "
            f"train with a covariates.label_noise of that size; this model has {noise:g}"
        )
    if not noise and len(blank := np.flatnonzero(inputs.any(axis=1) & ~outputs.any(axis=1))):
        raise IclopsError(f"{y.where}, row {blank[0] + 1}: y is zero but x is not, so Ay ≠ x")
    return pairs
