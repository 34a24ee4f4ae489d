"""One coefficient, or one component of a flow, as a function of the weights of its modes.

Its form reads it at **sites**: the quadrature points, or the cells if only its mean over each
matters. A **patch** is the sites of one cell or facet.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from iclops.pde.coefficient import Coefficient
from iclops.pde.field import Expansion, small_boxes, wave_numbers
from iclops.pde.forms import Form, Matrix, Term

MOST_EXACT_POINTS = 2**18
"""On more points, derivatives take the modes to be constant on small boxes. Values stay exact."""
_GENERIC_MODES = 48


class Unknown:
    def __init__(self, name: str, term: Term, patches: int, by_patch: bool, speed: float) -> None:
        """`by_patch` says that the form's operators are constant on a patch. A flow has a speed."""
        self.name, self.speed, self._coefficient = name, speed, term.coefficient
        form, each = term.form, len(term.form.weights) // patches
        self.measures = form.weights.reshape(patches, each).sum(axis=1)
        in_patch = np.arange(patches).repeat(each)
        self._to_sites = sparse.eye_array(len(in_patch), format="csr")
        self.patches, self.form = in_patch, form
        self.centres = form.points.reshape(patches, each, -1).mean(axis=1)
        if by_patch:
            self._to_sites = summing(in_patch, form.weights / self.measures[in_patch])
            self.patches = np.arange(patches)
            operators = [operator[::each] for operator in form.operators]
            self.form = replace(
                form, points=self.centres, weights=self.measures, operators=operators
            )

        pooled = term.coefficient
        self._pools = np.arange(len(pooled.points))
        self._is_pooled = len(pooled.points) > MOST_EXACT_POINTS
        if self._is_pooled:
            keys = small_boxes(pooled.points) * len(pooled.fields) + pooled.owners
            _, first, self._pools = np.unique(keys, return_index=True, return_inverse=True)
            means = summing(self._pools, 1 / np.bincount(self._pools)[self._pools])
            pooled = replace(pooled, points=means @ pooled.points, owners=pooled.owners[first])
        self._centre, modes, self.detail = _expansion(pooled)
        self.own = modes.shape[1]
        """The number of the prior's modes. The generic ones follow."""
        self.modes = np.hstack([modes, self._generic(pooled)])

    def _generic(self, at: Coefficient) -> np.ndarray:
        """A constant, one for each material, and cosines. Their sum has a variance of about 1."""
        waves = wave_numbers(_GENERIC_MODES, at.points.shape[1]) - 1
        sizes = (1.0 + np.sum(waves**2, axis=1)) ** (-(1 + waves.shape[1]) / 4)
        modes = np.tile(sizes / np.linalg.norm(sizes), (len(at.points), 1))
        for numbers, coordinate in zip(waves.T, at.points.T, strict=True):
            cosines = np.cos(np.pi * np.outer(coordinate, np.arange(numbers.max() + 1)))
            modes *= cosines[:, numbers] * np.where(numbers, np.sqrt(2), 1)
        materials = at.owners[:, None] == np.arange(1, len(at.fields))
        return np.hstack([modes, materials]) * (self.speed or 1)

    def at_points(self, weights: np.ndarray) -> np.ndarray:
        if not self._is_pooled:
            return self._linked(self._centre, self.modes[:, : len(weights)] @ weights)
        values = []
        for part in self._coefficient.in_parts():
            centre, modes, _ = _expansion(part)
            if len(weights) > self.own:
                modes = np.hstack([modes, self._generic(part)])
            values.append(self._linked(centre, modes @ weights))
        return np.concatenate(values)

    def _linked(self, centre: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return centre + sums if self.speed else centre * np.exp(sums)

    def at_sites(self, at_points: np.ndarray) -> np.ndarray:
        return self._to_sites @ at_points

    def slopes(self, at_points: np.ndarray) -> Matrix:
        """The derivative of the values at the sites by the sums of the modes."""
        inner = np.ones(len(at_points)) if self.speed else at_points
        return self._to_sites @ summing(self._pools, inner).T

    def units(self, at_sites: np.ndarray) -> np.ndarray:
        """What counts as a change by 1."""
        return np.full(len(at_sites), self.speed) if self.speed else np.abs(at_sites)

    @cached_property
    def to_patches(self) -> Matrix:
        """Takes values at the sites to their means."""
        return summing(self.patches, self.form.weights / self.measures[self.patches])


def summing(groups: np.ndarray, factors: np.ndarray) -> Matrix:
    """The matrix that adds up the values of each group, times these factors."""
    return sparse.csc_array((factors, groups, np.arange(len(groups) + 1))).tocsr()


def contributions(form: Form, state: np.ndarray) -> Matrix:
    """What a coefficient of 1 at each point adds to A·state, with a row for each point."""
    total: Matrix = 0
    for j, conjugate in form.conjugates(state).items():
        rows = form.operators[j]
        entries = rows.data * np.repeat(form.weights * conjugate, np.diff(rows.indptr))
        total = total + sparse.csr_array((entries, rows.indices, rows.indptr), rows.shape)
    return total


def _expansion(at: Coefficient) -> Expansion:
    """Each material's modes are 0 outside it."""
    parts = [
        field.expansion(at.points[at.owners == index], at.extent, at.component)
        for index, field in enumerate(at.fields.values())
    ]
    if len(parts) == 1:
        return parts[0]
    ends = np.cumsum([0] + [part.modes.shape[1] for part in parts])
    centre, modes = np.zeros(len(at.points)), np.zeros((len(at.points), ends[-1]))
    for index, part in enumerate(parts):
        centre[at.owners == index] = part.centre
        modes[at.owners == index, ends[index] : ends[index + 1]] = part.modes
    return Expansion(centre, modes, max(part.detail for part in parts))
