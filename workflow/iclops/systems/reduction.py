"""From the whole mesh to a model that is linear in its basis, and back.

Eigenfunctions miss a load's fine detail. The **static correction** adds the response of the typical
task to it: that task's solution on the whole mesh, less its solution in the basis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iclops.core.scores import Errors
from iclops.pde.whole_mesh import System, WholeMesh

_CHECKED = 8
_TO_BOUND = 1.5


@dataclass(frozen=True, eq=False)
class Basis:
    modes: np.ndarray
    """One a column, orthonormal in L²."""
    typical: System
    is_corrected: bool = True
    """Not so in a model of format 2, which stores no typical task. The Laplacian stands in."""

    @cached_property
    def duals(self) -> np.ndarray:
        """They project a solution, and are the loads of the modes."""
        return self.typical.mesh.mass @ self.modes

    @cached_property
    def _within(self) -> np.ndarray:
        return np.linalg.inv(self.modes.T @ (self.typical.matrix @ self.modes))

    def corrections(self, loads: np.ndarray) -> np.ndarray:
        return self.typical.inverse(loads.T).T - loads @ self.modes @ self._within.T @ self.modes.T

    def coordinates(self, loads: np.ndarray, solutions: np.ndarray) -> np.ndarray:
        """Of what the correction leaves of these solutions."""
        if not self.is_corrected:
            return solutions @ self.duals
        if len(loads) <= self.modes.shape[1]:
            return (solutions - self.corrections(loads)) @ self.duals
        projected = self.typical.inverse(self.duals, adjoint=True) - self.modes @ self._within.T
        return solutions @ self.duals - loads @ projected

    def lifted(self, loads: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        return coordinates @ self.modes.T + (self.corrections(loads) if self.is_corrected else 0)

    def outside(self, loads: np.ndarray) -> np.ndarray:
        """The share of the typical response to each load that the basis misses."""
        squares = self.typical.mesh.squared_norms
        whole = self.typical.inverse(loads.T).T
        within = loads @ self.modes @ self._within.T @ self.modes.T
        return np.sqrt(squares(whole - within) / squares(whole).clip(1e-300))


class Reduced:
    """A prompt as such a model reads it.

    With boundary values or fluxes, y is affine in x. The model then gets the pairs' differences
    from their mean, as one pair fewer, and answers for a query's difference from that mean.
    """

    def __init__(
        self,
        basis: Basis | None,
        loads: np.ndarray,
        solutions: np.ndarray,
        affine: WholeMesh | None,
    ) -> None:
        """`affine` is the mesh, if it has boundary values or fluxes."""
        self.basis, self.affine = basis, affine
        self._origin = [each.mean(axis=0) if affine else 0 for each in (loads, solutions)]
        if affine:
            loads, solutions = _contrasts(loads), _contrasts(solutions)
        self._first = loads[:_CHECKED], solutions[:_CHECKED]
        self.inputs = loads @ basis.modes if basis else loads
        self.outputs = basis.coordinates(loads, solutions) if basis and len(loads) else solutions

    def queries(self, loads: np.ndarray) -> np.ndarray:
        loads = loads - self._origin[0]
        return loads @ self.basis.modes if self.basis else loads

    def answers(self, loads: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        if self.basis:
            coordinates = self.basis.lifted(loads - self._origin[0], coordinates)
        return coordinates + self._origin[1]

    def losses(self, loads: np.ndarray) -> np.ndarray:
        """The error that the basis adds to each answer.

        That is what it loses of the prompt's solutions, and more for a load with more detail.
        """
        if not self.basis:
            return np.zeros(len(loads))
        lost, uncorrected, usual = self._lost
        more = self.basis.outside(loads - self._origin[0]) ** 2 - usual
        return np.sqrt(lost**2 + uncorrected**2 * more.clip(0))

    def shares(self, answers: np.ndarray) -> np.ndarray:
        """The part of each answer that the model has given, and to which its errors refer."""
        if not (mesh := self.affine) or answers.shape[1] != len(mesh.free):
            return np.ones(len(answers))
        sizes = mesh.squared_sizes(answers).clip(1e-300)
        return np.sqrt(mesh.squared_norms(answers - self._origin[1]) / sizes)

    def widened(self, errors: Errors, loads: np.ndarray, answers: np.ndarray) -> Errors:
        """From errors in the basis to those on the whole mesh."""
        losses, shares = self.losses(loads), self.shares(answers)
        estimate, bound = errors.estimate, errors.bound
        return Errors(
            shares * np.hypot(estimate, losses), shares * np.hypot(bound, _TO_BOUND * losses)
        )

    @cached_property
    def _lost(self) -> tuple[float, float, float]:
        """What is lost of the first solutions, what is lost of any detail, and their own detail."""
        assert self.basis
        basis, (loads, solutions) = self.basis, self._first
        squares = basis.typical.mesh.squared_norms

        def share(found: np.ndarray) -> float:
            return np.sqrt(squares(found - solutions).sum() / (squares(solutions).sum() or 1))

        lost = share(basis.lifted(loads, self.outputs[:_CHECKED]))
        uncorrected = share(basis.typical.inverse(loads.T).T) if basis.is_corrected else 1.0
        return lost, uncorrected, np.mean(basis.outside(loads) ** 2)


def _contrasts(rows: np.ndarray) -> np.ndarray:
    """Orthonormal mixtures that are free of the mean, by one Householder reflection."""
    root = np.sqrt(len(rows))
    return rows[1:] - (root * rows.mean(axis=0) + rows[0]) / (root + 1)
