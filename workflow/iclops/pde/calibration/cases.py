"""A prompt's load cases, and the ways to make fewer of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from iclops.core.errors import IclopsError
from iclops.core.streams import stream
from iclops.pde.calibration.coefficients import Coefficients, Guess
from iclops.pde.calibration.unknown import summing
from iclops.pde.forms import Matrix, dense
from iclops.pde.whole_mesh import WholeMesh


@dataclass(frozen=True, eq=False)
class Cases:
    """One a row. A mixture of cases is a case too."""

    of: Coefficients
    loads: np.ndarray
    readings: np.ndarray
    shares: np.ndarray
    """How many times each holds the boundary's values and fluxes, as a column."""
    probes: Matrix
    """Takes a state to its readings."""

    @property
    def mesh(self) -> WholeMesh:
        return self.of.mesh

    @property
    def are_fields(self) -> bool:
        """Whether the readings are whole solutions."""
        return self.probes is self.mesh.at_unknowns

    @property
    def most(self) -> int:
        """How many a fit takes. More are reduced to mixtures."""
        return 32 if len(self.mesh.free) < 256 else 8

    def at(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self, loads=self.loads[rows], readings=self.readings[rows], shares=self.shares[rows]
        )

    def mixed(self, mixing: Matrix) -> Self:
        loads, readings, shares = (mixing @ x for x in (self.loads, self.readings, self.shares))
        return replace(self, loads=loads, readings=readings, shares=shares)

    def telling_rows(self) -> np.ndarray:
        """A copy would pass for a measurement without noise, and no load tells nothing."""
        is_loaded = np.count_nonzero(self.loads, axis=1) > 0
        if self.are_fields and (blank := is_loaded & ~self.readings.any(axis=1)).any():
            raise IclopsError(f"row {blank.argmax() + 1} is zero, but its load is not")
        rows = _distinct(np.hstack([self.loads, self.readings]))
        if not len(rows := rows[is_loaded[rows] | (not self.mesh.is_homogeneous)]):
            raise IclopsError("the prompt is empty, since no load acts on a node that is free")
        return rows

    def without_copied_sensors(self) -> Self:
        places = self.probes @ stream(0, "places").standard_normal(self.probes.shape[1])
        columns = _distinct(np.column_stack([places, self.readings.T]))
        return replace(self, readings=self.readings[:, columns], probes=self.probes[columns])

    def averaged(self, most: int) -> Self:
        """Over clusters of nearby readings, so that fewer adjoints do. The noise stays as large."""
        if (count := self.readings.shape[1]) <= most:
            return self
        components, weights = self.mesh.elements.components, abs(self.probes)
        nodes = self.mesh.space.nodes.repeat(components, axis=0)
        places = (weights @ nodes) / weights.sum(axis=1)[:, None]
        ranks = np.argsort(KDTree(places, leafsize=components).indices)
        clusters = components * (ranks * (most // components) // count)
        clusters = np.unique(clusters + np.arange(count) % components, return_inverse=True)[1]
        sums = summing(clusters, np.bincount(clusters)[clusters] ** -0.5)
        probes = sparse.csr_array(sums @ self.probes)
        return replace(self, readings=(sums @ self.readings.T).T, probes=probes)

    @property
    def signals(self) -> np.ndarray:
        """The readings, less the level of the Dirichlet values."""
        return self.readings - self.shares * (self.probes @ self.mesh.level)

    @property
    def given_states(self) -> np.ndarray:
        """Of whole solutions."""
        return self.mesh.padded(self.readings) + self.shares * self.mesh.fixed_values

    @property
    def is_scale_free(self) -> bool:
        """Whether Dirichlet values alone drive them, so that any multiple of A fits too."""
        if not self.mesh.fixed_values.any() or sparse.issparse(self.of.known):
            return False
        loads = self.loads + self.shares * self.mesh.flux
        return rms(self.of.typical.system.inverse(loads.T, rough=True)) < 1e-6 * rms(self.signals)

    def states(self, guess: Guess) -> np.ndarray:
        """The predicted ones."""
        system = guess.system
        solutions = system.inverse((self.loads + self.shares * system.boundary_load).T).T
        return self.mesh.padded(solutions) + self.shares * self.mesh.fixed_values

    def misfits(self, guess: Guess) -> np.ndarray:
        return self.readings - (self.probes @ self.states(guess).T).T

    def relative(self, misfits: np.ndarray) -> float:
        """In H¹, for whole solutions."""
        states = (self.given_states - self.shares * self.mesh.level).T
        sizes = np.sum(states * (self.mesh.space.full_gram @ states))
        return float(np.sqrt(self.mesh.squared_norms(misfits).sum() / sizes))

    def adjoints(self, guess: Guess) -> np.ndarray:
        """A row for each reading, which takes a load to it."""
        loads = dense(self.probes[:, self.mesh.free].T)
        return guess.system.inverse(loads, adjoint=True, rough=True).T


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def row_sizes(rows: np.ndarray) -> np.ndarray:
    """Each row's root mean square. A row of zeros gets the greatest."""
    sizes = np.sqrt(np.mean(rows**2, axis=1))
    return np.where(sizes > 0, sizes, sizes.max(initial=0) or 1.0)


def _distinct(rows: np.ndarray) -> np.ndarray:
    return np.array(sorted({row.tobytes(): at for at, row in enumerate(rows)}.values()))
