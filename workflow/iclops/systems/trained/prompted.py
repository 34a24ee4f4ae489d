"""A learned prior that has read one prompt."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.stored import Answer
from iclops.io.columns import Rows, lined_up
from iclops.io.in_memory import as_table, like
from iclops.systems.prior.solver import Errors, PriorSolver
from iclops.systems.trained.given_pairs import checked_pairs, largest_entries
from iclops.systems.trained.on_mesh import OnMesh

_MOST_CANDIDATES = 1000
_LARGE_ERROR = 0.5


class Prompted:
    """What `condition` returns. The prompt is worked through once, so that queries are cheap."""

    def __init__(self, solver: PriorSolver, x: Rows, y: Rows, nodal: OnMesh | None) -> None:
        """With `nodal`, these rows and all later ones are functions at the mesh's nodes."""
        self._solver, self._x_names, self._nodal, steps = solver, x.names, nodal, None
        self._y = replace(y, values=y.values[:0])
        if nodal:
            x, y, steps = nodal.loads(x), nodal.coefficients(y), nodal.uncertainty(x, y)
        with np.errstate(all="ignore"):
            try:
                self._belief = solver.condition(checked_pairs(solver.whitening, x, y, steps))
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
        elif usual > _LARGE_ERROR:
            warnings.warn(
                f"the estimated error on usual queries is {usual:.0%}: the prompt has too few "
                "independent pairs, or too few digits",
                stacklevel=4,
            )

    def solve(self, query: Any) -> Any:
        """Predict y for each row x of `query`."""
        answer = self._solve(self._rows("query", query))
        is_one = self._nodal.is_one(query) if self._nodal else np.ndim(query) == 1
        return like(query, (answer[0] if self._nodal else answer.ravel()) if is_one else answer)

    def _solve(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            answer = rows @ self._belief.operator.T
        if not np.isfinite(answer).all():
            raise IclopsError("the answer is too large for float64; scale the query down")
        return self._nodal.functions(answer) if self._nodal else self._y.as_given(answer)[0]

    def errors(self, query: Any) -> Errors:
        """The `estimate` and the 90% `bound` of each answer's error, as shares of its norm."""
        return self._errors(self._rows("query", query))

    def _errors(self, rows: np.ndarray) -> Errors:
        return self._solver.errors(self._belief, rows / largest_entries(rows))

    def most_informative(self, candidates: Any) -> int:
        """The row of `candidates`, counted from 0, whose solution would teach the model most."""
        if self._nodal:
            candidates = self._nodal.rows("candidates", candidates, self._x_names).as_table()
        table = as_table("candidates", candidates, self._solver.whitening.dim)
        if table.length > _MOST_CANDIDATES:
            raise IclopsError(f"{table.where} has over {_MOST_CANDIDATES:,} rows, the limit")
        rows = self._rows(table.where, table)
        solver, pairs = self._solver, self._belief.pairs
        if solver.whitening.noise:
            return solver.most_informative(self._belief, rows)
        # Each gets the size of the pairs, which the precision of those refers to.
        rows = rows / largest_entries(rows) * np.abs(pairs.inputs[0]).max()
        ranks = [pairs.with_pair(x, x, solver.whitening.root).rank for x in rows]
        if not len(new := np.flatnonzero(np.array(ranks) > pairs.rank)):
            raise IclopsError(
                f"{table.where}: none would teach anything, since each is a combination of the "
                "prompt's inputs"
            )
        return int(new[solver.most_informative(self._belief, rows[new])])

    def _rows(self, name: str, given: Any) -> np.ndarray:
        if self._nodal:
            return self._nodal.loads(self._nodal.rows(name, given, self._x_names)).values
        dim = self._solver.whitening.dim
        return lined_up(as_table(name, given, dim), self._x_names, dim, alike=True).values


def solve_with_bounds(prompted: Prompted, query: Any) -> tuple[Answer, Errors]:
    """What `solve` and `errors` give, from one reading of the query."""
    rows, y, is_nodal = prompted._rows("query", query), prompted._y, prompted._nodal is not None
    names = y.names if is_nodal else y.as_given(y.values)[1]
    return Answer(prompted._solve(rows), names, is_nodal=is_nodal), prompted._errors(rows)
