"""Sources and solutions as values at all nodes of a model's mesh."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.io.columns import Rows, Table, lined_up
from iclops.io.in_memory import as_array, as_table
from iclops.pde.assembly import Matrix
from iclops.pde.nodal import NodalMesh
from iclops.systems.trained.rounding import rounding_steps

_NOT_FIXED = 1e-4
"""A solution that is larger than this on a Dirichlet boundary, for its size, is refused."""


@dataclass(frozen=True)
class OnMesh:
    mesh: NodalMesh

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

    def loads(self, sources: Rows) -> Rows:
        return _mapped(sources, self.mesh.to_load)

    def coefficients(self, solutions: Rows) -> Rows:
        self._check_is_zero_where_fixed(solutions)
        return _mapped(solutions, self.mesh.to_coefficients)

    def functions(self, coefficients: np.ndarray) -> np.ndarray:
        return (self.mesh.to_nodes @ coefficients.T).T.reshape(-1, *self.shape)

    def uncertainty(self, sources: Rows, solutions: Rows) -> np.ndarray:
        """The steps to which x and y are known, as if they had been rounded to those.

        Beside the rounding of the nodal values, there is the part of a solution that a basis of
        eigenfunctions leaves out. That part acts on the others, so Ay = x holds only roughly.
        """
        mesh, given = self.mesh, solutions.values
        x, y = (
            (matrix**2 @ rounding_steps(rows.values).T ** 2).T
            for matrix, rows in ((mesh.to_load, sources), (mesh.to_coefficients, solutions))
        )
        if mesh.is_reduced:
            kept = given @ mesh.to_load.T
            in_mesh = mesh.to_nodes.any(axis=1)
            left_out = np.sum((given - kept @ mesh.to_nodes.T)[:, in_mesh] ** 2, axis=1)
            shares = left_out / np.maximum(np.sum(given[:, in_mesh] ** 2, axis=1), 1e-300)
            y = y + 12 * shares[:, None] * np.mean(kept**2, axis=1, keepdims=True)
        return np.sqrt([x, y])

    def _check_is_zero_where_fixed(self, solutions: Rows) -> None:
        sizes = np.abs(solutions.values).reshape(len(solutions.values), len(self.mesh.points), -1)
        excess = sizes[:, self.mesh.fixed] > _NOT_FIXED * sizes.max(axis=(1, 2), keepdims=True)
        if excess.any():
            row, node, _ = np.argwhere(excess)[0]
            node = self.mesh.fixed[node]
            raise IclopsError(
                f"{solutions.where}: function {row + 1} is not 0 at node {node + 1}, at "
                f"{place(self.mesh.points[node])}, which is on a Dirichlet boundary of this model. "
                "Check the order of the nodes, or subtract the solution for no source"
            )


def _mapped(rows: Rows, matrix: Matrix) -> Rows:
    values = np.ascontiguousarray((matrix @ rows.values.T).T)
    return replace(rows, values=values, names=None, places=list(range(values.shape[1])))
