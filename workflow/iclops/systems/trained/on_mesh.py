"""Sources, loads and solutions as values at all nodes of a model's mesh."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.io.columns import Rows, Table, lined_up
from iclops.io.in_memory import as_array, as_table
from iclops.pde.assembly import Matrix
from iclops.pde.nodal import NodalMesh
from iclops.systems.trained.rounding import rounding_steps

_ROUNDING, _NOISE = 1e-4, 0.1
"""Shares of a solution's size by which it may miss a Dirichlet value: always, and at random."""


@dataclass(frozen=True)
class OnMesh:
    mesh: NodalMesh
    fixed_values: np.ndarray | float = 0.0
    """The function that has the Dirichlet values, and is 0 at the unknowns."""
    takes_loads: bool = False
    """Whether inputs are load vectors, and not sources."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one function."""
        nodes, components = len(self.mesh.points), self.mesh.components
        return (nodes, components) if components > 1 else (nodes,)

    def is_one(self, given: Any) -> bool:
        return not isinstance(given, Table) and np.shape(given) in (self.shape, (self.mesh.width,))

    def fits(self, given: Any) -> bool:
        if isinstance(given, Table):
            return given.width == self.mesh.width
        return self.is_one(given) or np.shape(given)[1:] in (self.shape, (self.mesh.width,))

    def rows(self, name: str, given: Any, names: list[str] | None = None) -> Rows:
        if not isinstance(given, Table) and self.fits(given) and not hasattr(given, "iloc"):
            given = as_array(name, given).reshape(-1, self.mesh.width)
        rows = lined_up(as_table(name, given, self.mesh.width), names, self.mesh.width)
        if rows.places != sorted(rows.places):
            raise IclopsError(
                f"{rows.where} has its columns in another order than the inputs; both must be in "
                "the order of the mesh's nodes"
            )
        return rows

    @property
    def _to_load(self) -> Matrix:
        return self.mesh.to_nodes.T if self.takes_loads else self.mesh.to_load

    def loads(self, inputs: np.ndarray) -> np.ndarray:
        return _mapped(inputs, self._to_load)

    def unknowns(self, solutions: Rows) -> np.ndarray:
        self._check_where_fixed(solutions)
        return _mapped(solutions.values, self.mesh.to_coefficients)

    def functions(self, unknowns: np.ndarray) -> np.ndarray:
        return (_mapped(unknowns, self.mesh.to_nodes) + self.fixed_values).reshape(-1, *self.shape)

    def rounding(self, inputs: Rows, solutions: Rows) -> np.ndarray:
        """The steps to which x and y are known, as if they had been rounded to those."""
        sides = (self._to_load, inputs), (self.mesh.to_coefficients, solutions)
        return np.sqrt([_mapped(rounding_steps(rows.values) ** 2, each**2) for each, rows in sides])

    def _check_where_fixed(self, solutions: Rows) -> None:
        """Noise may show there, but neither an offset nor values like those inside."""
        mesh, values = self.mesh, solutions.values
        if not len(mesh.fixed):
            return
        shape = len(values), len(mesh.points), -1
        excess = (values - self.fixed_values).reshape(shape)[:, mesh.fixed]
        ranges = np.ptp(values, axis=1) + 0.1 * np.abs(values).max(axis=1)
        shares = excess / ranges.clip(1e-300)[:, None, None]
        offsets, scatter = np.abs(shares.mean(axis=1)), shares.std(axis=1)
        by_chance = 8 * scatter / np.sqrt(len(mesh.fixed)) if len(mesh.fixed) > 12 else _NOISE
        if (offsets > _ROUNDING + by_chance).any() or np.sqrt(np.mean(shares**2)) > _NOISE:
            row, node, part = np.unravel_index(np.abs(shares).argmax(), shares.shape)
            node = mesh.fixed[node]
            expected = np.broadcast_to(self.fixed_values, mesh.width)[node * mesh.components + part]
            raise IclopsError(
                f"{solutions.where}: function {row + 1} is not {expected:g} at node {node + 1}, at "
                f"{place(mesh.points[node])}, which is on a Dirichlet boundary of this model. "
                "Check the order of the nodes, and that boundary's `value` in the config"
            )


def _mapped(rows: np.ndarray, matrix: Matrix) -> np.ndarray:
    return np.ascontiguousarray((matrix @ rows.T).T)
