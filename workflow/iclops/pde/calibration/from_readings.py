"""The fit to sensors or noisy solutions. An adjoint solve for each reading gives the Jacobian."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from iclops.pde.assembly import Matrix, dense
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.gauss_newton import Misfit
from iclops.pde.calibration.unknown import summing
from iclops.pde.whole_mesh import WholeMesh


@dataclass(frozen=True, eq=False)
class Cases:
    """Load cases, one a row. A mixture of cases is a case too."""

    loads: np.ndarray
    readings: np.ndarray
    shares: np.ndarray
    """How many times each holds the boundary's values and fluxes, as a column."""
    probes: Matrix
    """Takes a state to its readings."""

    def mixed(self, mixing: np.ndarray) -> "Cases":
        return Cases(mixing @ self.loads, mixing @ self.readings, mixing @ self.shares, self.probes)

    def first(self, count: int) -> "Cases":
        return Cases(self.loads[:count], self.readings[:count], self.shares[:count], self.probes)

    def states(self, guess: Guess) -> np.ndarray:
        """The predicted ones."""
        system, mesh = guess.system, guess.of.mesh
        solutions = system.inverse((self.loads + self.shares * system.boundary_load).T).T
        return mesh.padded(solutions) + self.shares * mesh.fixed_values

    def misfits(self, guess: Guess) -> np.ndarray:
        return self.readings - (self.probes @ self.states(guess).T).T

    def signals(self, mesh: WholeMesh) -> np.ndarray:
        """The readings, less the level of the Dirichlet values."""
        return self.readings - self.shares * (self.probes @ mesh.level)

    def averaged(self, mesh: WholeMesh, most: int) -> "Cases":
        """Over clusters of nearby readings, so that fewer adjoints do. The noise stays as large."""
        if (count := self.readings.shape[1]) <= most:
            return self
        components, weights = mesh.elements.components, abs(self.probes)
        places = (weights @ mesh.space.nodes.repeat(components, axis=0)) / weights.sum(1)[:, None]
        ranks = np.argsort(KDTree(places, leafsize=components).indices)
        clusters = components * (ranks * (most // components) // count)
        clusters = np.unique(clusters + np.arange(count) % components, return_inverse=True)[1]
        sums = summing(clusters, np.bincount(clusters)[clusters] ** -0.5)
        probes = sparse.csr_array(sums @ self.probes)
        return replace(self, readings=(sums @ self.readings.T).T, probes=probes)

    def adjoints(self, guess: Guess) -> np.ndarray:
        """A row for each reading, which takes a load to it."""
        loads = dense(self.probes[:, guess.of.mesh.free].T)
        return guess.system.inverse(loads, adjoint=True, rough=True).T


class Readings(Misfit):
    enough = 1e-12

    def __init__(self, cases: Cases, unit: float, noise: float | None) -> None:
        self.cases, self.unit, self.count = cases, unit, cases.readings.size
        self.noise = noise and noise / unit
        self._states = lru_cache(1)(cases.states)

    def residuals(self, guess: Guess) -> np.ndarray:
        return (self.cases.readings - (self.cases.probes @ self._states(guess).T).T) / self.unit

    def jacobians(self, guess: Guess) -> Iterator[np.ndarray]:
        adjoints = self.cases.adjoints(guess) / -self.unit
        return (adjoints @ guess.jacobian(state) for state in self._states(guess))
