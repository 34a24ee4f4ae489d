"""A learned prior that has read one prompt."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from iclops.core.arrays import largest_entries
from iclops.core.errors import IclopsError
from iclops.core.scores import Errors
from iclops.core.stored import Answer
from iclops.io.columns import Rows, Table
from iclops.pde.nodal import mapped
from iclops.systems.covariance import Whitening
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.solver import PriorSolver
from iclops.systems.trained.given_prompt import GivenPrompt
from iclops.systems.trained.rounding import rounding_steps

_MOST_CANDIDATES = 1000
LARGE_ERROR = 0.5
_CONTRADICTION = 0.01
"""The share of a label that may go unexplained, beyond its rounding and the stated noise."""


class Prompted(ABC):
    """What `condition` returns. The prompt is worked through once, so that queries are cheap."""

    _prompt: GivenPrompt

    def solve(self, query: Any) -> Any:
        """Predict y for each row x of `query`."""
        answer = self._answer(self._prompt.read_loads("query", query))
        return self._prompt.shaped_like(query, answer)

    def errors(self, query: Any) -> Errors:
        """The `estimate` and the 90% `bound` of each answer's error, as shares of its norm."""
        return self._errors(self._prompt.read_loads("query", query))

    def most_informative(self, candidates: Any) -> int:
        """The row of `candidates`, counted from 0, whose solution would teach the model most."""
        where = candidates.where if isinstance(candidates, Table) else "candidates"
        if len(loads := self._prompt.read_loads("candidates", candidates)) > _MOST_CANDIDATES:
            raise IclopsError(f"{where} has over {_MOST_CANDIDATES:,} rows, the limit")
        return self._best_load(loads, where)

    def _answer(self, loads: np.ndarray) -> Answer:
        with np.errstate(all="ignore"):
            return self._prompt.answer(self._solve(loads))

    @abstractmethod
    def _solve(self, loads: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _errors(self, loads: np.ndarray) -> Errors: ...

    @abstractmethod
    def _best_load(self, loads: np.ndarray, where: str) -> int: ...


class PromptedMatrix(Prompted):
    """That of a prior on the matrix."""

    def __init__(self, solver: PriorSolver, prompt: GivenPrompt) -> None:
        self._solver, self._prompt, reduced = solver, prompt, prompt.reduced
        x, y = replace(prompt.x, values=reduced.inputs), replace(prompt.y, values=reduced.outputs)
        with np.errstate(all="ignore"):
            try:
                self._belief = solver.condition(
                    _checked_pairs(solver.whitening, x, y, _steps(prompt))
                )
                usual = solver.usual_error(self._belief)
            except np.linalg.LinAlgError:
                usual = np.nan
        if not np.isfinite(usual):
            raise IclopsError(
                f"{y.where} is too large or too small beside {x.where} for this model; check "
                "their units"
            )
        if solver.cannot_explain(self._belief):
            warnings.warn(
                "the prior cannot explain this prompt: its task is unlike the training tasks, or "
                "its pairs are noisy, coarsely rounded, in other units or in other rows than their "
                "partners. The error bounds may be too low",
                stacklevel=4,
            )
        elif usual > LARGE_ERROR:
            warnings.warn(
                f"the estimated error on usual queries is {usual:.0%}: the prompt has too few "
                "independent pairs, or too few digits",
                stacklevel=4,
            )

    def _solve(self, loads: np.ndarray) -> np.ndarray:
        reduced = self._prompt.reduced
        return reduced.answers(loads, reduced.queries(loads) @ self._belief.operator.T)

    def _errors(self, loads: np.ndarray) -> Errors:
        rows = self._prompt.reduced.queries(loads)
        errors = self._solver.errors(self._belief, rows / largest_entries(rows))
        return self._prompt.reduced.widened(errors, loads, self._solve(loads))

    def _best_load(self, loads: np.ndarray, where: str) -> int:
        solver, pairs, rows = self._solver, self._belief.pairs, self._prompt.reduced.queries(loads)
        if solver.whitening.noise:
            return solver.most_informative(self._belief, rows)
        # Each gets the size of the pairs, which the precision of those refers to.
        rows = rows / largest_entries(rows) * np.abs(pairs.inputs[0]).max()
        ranks = [pairs.with_pair(x, x, solver.whitening.root).rank for x in rows]
        if not len(new := np.flatnonzero(np.array(ranks) > pairs.rank)):
            raise IclopsError(
                f"{where}: none would teach anything, since each is a combination of the "
                "prompt's inputs"
            )
        return int(new[solver.most_informative(self._belief, rows[new])])


def _checked_pairs(whitening: Whitening, x: Rows, y: Rows, steps: np.ndarray | None) -> Pairs:
    """Refuse a prompt that is blank, or that no invertible matrix fits.

    `steps` has the precision of each entry of x and of y, if their digits do not show it.
    """
    if not x.values.any():
        raise IclopsError(f"the prompt is empty: {x.where} holds only zeros")
    given = np.array([x.values, y.values])
    if steps is None:
        steps = np.array(list(map(rounding_steps, given)))
    sizes = np.ones((len(x.values), 1))
    x_share, y_share = steps.max(axis=(1, 2)) / np.abs(given).max(axis=(1, 2))
    if x_share > 100 * y_share:  # such x were chosen with few digits, and are exact
        steps[0] = 0
    if not whitening.noise:
        if len(blank := np.flatnonzero(x.values.any(axis=1) & ~y.values.any(axis=1))):
            raise IclopsError(f"{y.where}, row {blank[0] + 1}: y is zero but x is not, so Ay ≠ x")
        # A clean pair says the same at any scale, so all are brought to one precision or one size.
        sizes = largest_entries(steps[1] if steps[1].any() else x.values)
    inputs, outputs = given / sizes
    # A rounding error is uniform over one step.
    rounding = np.mean((steps / sizes) ** 2, axis=1) / 12
    pairs = Pairs.of(inputs, outputs, len(inputs), whitening.root).noisier(rounding)

    unit = np.abs(outputs).max() or 1.0
    misfit = np.linalg.norm(pairs.misfit / unit, axis=1)
    labels = np.linalg.norm(outputs / unit, axis=1)
    noise = whitening.noise * (2 * np.sqrt(whitening.dim) + 5) + 3 * np.sqrt(rounding[1].sum())
    wrong = misfit > _CONTRADICTION * np.maximum(labels, np.median(labels)) + noise / unit
    if wrong.any():
        worst = np.flatnonzero(wrong & (misfit > 0.5 * misfit[wrong].max())) + 1
        rows = ", ".join(map(str, worst[:6])) + (" and others" if len(worst) > 6 else "")
        raise IclopsError(
            f"the pairs contradict each other: no linear map takes {x.where} to {y.where}, and the "
            f"misfit is greatest in row{'s' * (len(worst) > 1)} {rows}. If the outputs are noisy, "
            f"train with a covariates.label_noise of that size; this model has {whitening.noise:g}"
        )
    if whitening.noise:
        return pairs
    # A copy of a pair checks nothing, and neither does a row of zeros.
    different = np.unique(np.hstack([inputs, outputs])[inputs.any(axis=1)], axis=0)
    return replace(pairs, length=len(different))


def _steps(prompt: GivenPrompt) -> np.ndarray | None:
    """The precision of the reduced pairs, where their digits do not show it.

    The part of a solution that eigenfunctions leave out acts on the others, so that Ay = x holds
    only roughly in their basis.
    """
    if not (nodal := prompt.nodal):
        return None
    sides = (prompt.to_load, prompt.x), (nodal.to_coefficients, prompt.y)
    x, y = (mapped(rounding_steps(rows.values) ** 2, each**2) for each, rows in sides)
    if basis := prompt.reduced.basis:
        given, kept = prompt.solutions, prompt.solutions @ basis.duals
        shares = np.sum((given - kept @ basis.modes.T) ** 2, 1) / np.sum(given**2, 1).clip(1e-300)
        x, y = x @ basis.modes**2, y @ basis.duals**2
        y += 12 * shares[:, None] * np.mean(kept**2, axis=1, keepdims=True)
    return np.sqrt([x, y])[:, -len(prompt.reduced.inputs) :]
