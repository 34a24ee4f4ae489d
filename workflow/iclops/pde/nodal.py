"""A model's mesh, and the maps between its coordinates and values at all of the mesh's nodes."""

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
    """The nodes at which u = 0."""
    to_nodes: Matrix
    """From the coefficients y."""
    to_load: Matrix
    """From a source's nodal values to x."""
    to_coefficients: Matrix
    """From a solution's nodal values to y. For eigenfunctions it is `to_load` itself."""

    @property
    def width(self) -> int:
        """The number of values that make a function."""
        return self.to_nodes.shape[0]

    @property
    def components(self) -> int:
        return self.width // len(self.points)

    @property
    def is_reduced(self) -> bool:
        """Whether the basis is one of eigenfunctions."""
        return isinstance(self.to_nodes, np.ndarray)

    def arrays(self) -> Arrays:
        found = {"points": self.points, "fixed": self.fixed}
        for index, (kind, nodes) in enumerate(self.blocks):
            found[f"cells.{index:04}.{kind}"] = nodes.astype(np.int32)
        for name in _MAPS[: 2 if self.is_reduced else 3]:
            if isinstance(matrix := getattr(self, name), np.ndarray):
                found[name] = matrix
            else:
                rows = sparse.csr_array(matrix)
                parts = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr}
                found |= prefixed(name, parts | {"shape": np.array(rows.shape)})
        return found

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        def matrix(name: str) -> Matrix:
            if not (parts := section(name, arrays)):
                return arrays.get(name, arrays.get("to_load"))
            entries = parts["data"], parts["indices"], parts["indptr"]
            return sparse.csr_array(entries, tuple(parts["shape"]))

        cells = sorted(section("cells", arrays).items())
        blocks = [(name.partition(".")[2], nodes) for name, nodes in cells]
        return cls(arrays["points"], blocks, arrays["fixed"], *map(matrix, _MAPS))
