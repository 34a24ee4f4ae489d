"""A model's mesh, and the maps between its unknowns and values at all of its nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from iclops.core.weights import Arrays, prefixed, section
from iclops.pde.assembly import Matrix

_MAPS = ("to_nodes", "to_load", "to_coefficients")


@dataclass(frozen=True, eq=False)
class NodalMesh:
    """Model files store it under these names. A node's components stand together."""

    points: np.ndarray
    """The mesh file's nodes in its order, and then any that refining or degree 2 added."""
    blocks: list[tuple[str, np.ndarray]]
    """The cells, under meshio's name for their type."""
    fixed: np.ndarray
    """The nodes at which u is given."""
    to_nodes: Matrix
    """From the unknowns y."""
    to_load: Matrix
    """From a source's nodal values to x."""
    to_coefficients: Matrix
    """From a solution's nodal values to y."""

    @property
    def width(self) -> int:
        """The number of values that make a function."""
        return self.to_nodes.shape[0]

    @property
    def components(self) -> int:
        return self.width // len(self.points)

    def arrays(self) -> Arrays:
        found = {"points": self.points, "fixed": self.fixed}
        for index, (kind, nodes) in enumerate(self.blocks):
            found[f"cells.{index:04}.{kind}"] = nodes.astype(np.int32)
        for name in _MAPS:
            found |= prefixed(name, sparse_arrays(getattr(self, name)))
        return found

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        """In format 2, the maps of eigenfunctions are dense, and the last is the one before."""

        def matrix(name: str) -> Matrix:
            parts = section(name, arrays)
            return sparse_from(parts) if parts else arrays.get(name, arrays.get("to_load"))

        cells = sorted(section("cells", arrays).items())
        blocks = [(name.partition(".")[2], nodes) for name, nodes in cells]
        return cls(arrays["points"], blocks, arrays["fixed"], *map(matrix, _MAPS))


def sparse_arrays(matrix: Matrix) -> Arrays:
    rows = sparse.csr_array(matrix)
    parts = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr}
    return parts | {"shape": np.array(rows.shape)}


def sparse_from(parts: Arrays) -> Matrix:
    matrix = sparse.csr_array(
        (parts["data"], parts["indices"], parts["indptr"]), tuple(parts["shape"])
    )
    matrix.check_format()
    return matrix
