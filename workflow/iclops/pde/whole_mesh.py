"""A PDE on its whole mesh, with its boundary values and fluxes.

Loads x and solutions y have one number for each unknown, and stand in rows. A **state** has the
values on the Dirichlet boundaries too.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from iclops.core.weights import Arrays
from iclops.pde.domain import MESHES, Domain
from iclops.pde.elements import Elements
from iclops.pde.forms import Matrix
from iclops.pde.solvers import Inverse
from iclops.pde.space import Space, difference_space, element_space


@dataclass(frozen=True, eq=False)
class WholeMesh:
    elements: Elements
    by_differences: bool
    fixed_values: np.ndarray
    """The state that has the Dirichlet values, and is 0 elsewhere."""
    flux: np.ndarray
    """The load of the boundary's fluxes."""

    @classmethod
    def homogeneous(cls, elements: Elements, by_differences: bool = False) -> Self:
        state = np.zeros(elements.components * elements.numbering.N)
        return cls(elements, by_differences, state, state[elements.free])

    @cached_property
    def space(self) -> Space:
        """That of the states."""
        elements = replace(self.elements, fixed_facets=self.elements.fixed_facets[:0])
        return difference_space(elements) if self.by_differences else element_space(elements)

    @cached_property
    def free(self) -> np.ndarray:
        return self.elements.free

    @cached_property
    def at_unknowns(self) -> Matrix:
        """Takes a state to its solution."""
        return sparse.eye_array(len(self.fixed_values), format="csr")[self.free]

    @property
    def is_homogeneous(self) -> bool:
        return not (self.fixed_values.any() or self.flux.any())

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """With zeros on the Dirichlet boundaries."""
        states = np.zeros((*rows.shape[:-1], len(self.fixed_values)))
        states[..., self.free] = rows
        return states

    def states(self, solutions: np.ndarray) -> np.ndarray:
        return self.padded(solutions) + self.fixed_values

    @cached_property
    def level(self) -> np.ndarray:
        """The state that is everywhere the mean of the Dirichlet values."""
        values = self.fixed_values.reshape(-1, self.elements.components)
        fixed = np.delete(values, self.elements.free_nodes, axis=0)
        return np.tile(fixed.sum(axis=0) / max(1, len(fixed)), len(values))

    def squared_norms(self, differences: np.ndarray) -> np.ndarray:
        """In H¹."""
        return self._squares(self.padded(differences))

    def squared_sizes(self, solutions: np.ndarray) -> np.ndarray:
        """What errors are relative to. Kelvin in place of Celsius must not shrink them."""
        return self._squares(self.states(solutions) - self.level)

    def _squares(self, states: np.ndarray) -> np.ndarray:
        columns = states.reshape(-1, states.shape[-1]).T
        squares = np.sum(columns * (self.space.full_gram @ columns), axis=0)
        return squares.clip(0).reshape(states.shape[:-1])

    def relative(self, answers: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.sqrt(self.squared_norms(answers - truth) / self.squared_sizes(truth).clip(1e-300))

    @cached_property
    def mass(self) -> Matrix:
        return self.space.full_mass.tocsr()[self.free][:, self.free]

    def arrays(self) -> Arrays:
        elements, mesh = self.elements, self.elements.domain.mesh
        arrays = {"vertices": mesh.p, "cells": mesh.t, "fixed_facets": elements.fixed_facets}
        arrays |= {"fixed_values": self.fixed_values, "flux": self.flux}
        return arrays | ({"curved": elements.nodes} if elements.is_curved else {})

    def about(self) -> dict[str, Any]:
        elements = self.elements
        about = {"degree": elements.degree, "components": elements.components}
        return about | {"by_differences": self.by_differences}

    @classmethod
    def restore(cls, arrays: Arrays, about: dict[str, Any]) -> Self:
        domain = Domain(MESHES[len(arrays["cells"])](arrays["vertices"], arrays["cells"]), [], [])
        sizes = about["degree"], about["components"]
        elements = Elements(domain, *sizes, arrays["fixed_facets"], arrays.get("curved"))
        return cls(elements, about["by_differences"], arrays["fixed_values"], arrays["flux"])


class System:
    """One task, from its matrix on the states. The rows of the unknowns are enough."""

    def __init__(self, mesh: WholeMesh, matrix: Matrix) -> None:
        self.mesh, self.rows = mesh, matrix.tocsr()
        if matrix.shape[0] > len(mesh.free):
            self.rows = self.rows[mesh.free]
        self.matrix = self.rows[:, mesh.free]
        self.boundary_load = mesh.flux - self.rows @ mesh.fixed_values

    @cached_property
    def inverse(self) -> Inverse:
        return Inverse(self.matrix, self.mesh.elements)

    def solve(self, loads: np.ndarray) -> np.ndarray:
        return self.inverse((loads + self.boundary_load).T).T
