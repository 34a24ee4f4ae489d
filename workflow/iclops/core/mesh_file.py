"""What is read from a mesh file. Nodes are numbered as in the file, from 0."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# The facets of a cell, by its number of corners and axes. A facet is an edge in 2-D and a face in
# 3-D. Corners are in VTK's order, and those of a face run anticlockwise when seen from outside.
FACETS = {
    (3, 2): [[0, 1], [1, 2], [2, 0]],
    (4, 3): [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]],
    (8, 3): [[0, 3, 2, 1], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]],
}
# The corners that each further node of a second-order cell lies between, in VTK's order.
_TRIANGLE = [[0, 1], [1, 2], [2, 0]]
_QUAD = [[0, 1], [1, 2], [2, 3], [3, 0]]
_HEXAHEDRON = [*_QUAD, [4, 5], [5, 6], [6, 7], [7, 4], [0, 4], [1, 5], [2, 6], [3, 7]]
_FACES = [[0, 3, 7, 4], [1, 2, 6, 5], [0, 1, 5, 4], [3, 2, 6, 7], [0, 1, 2, 3], [4, 5, 6, 7]]
BETWEEN = {
    "triangle6": _TRIANGLE,
    "quad8": _QUAD,
    "quad9": [*_QUAD, [0, 1, 2, 3]],
    "tetra10": [*_TRIANGLE, [0, 3], [1, 3], [2, 3]],
    "hexahedron20": _HEXAHEDRON,
    "hexahedron27": [*_HEXAHEDRON, *_FACES, list(range(8))],
}
CELL_NAMES = {
    (2, 1): ("interval", "intervals"),
    (3, 2): ("triangle", "triangles"),
    (4, 3): ("tetrahedron", "tetrahedra"),
    (8, 3): ("hexahedron", "hexahedra"),
}


@dataclass(frozen=True, eq=False)
class Tag:
    """A named or numbered group of cells or of facets."""

    name: str
    """Empty if it has a number only."""
    number: int | None
    members: np.ndarray

    def __str__(self) -> str:
        if self.name and self.number is not None:
            return f"{self.name} ({self.number})"
        return self.name or str(self.number)


@dataclass(frozen=True, eq=False)
class MeshFile:
    points: np.ndarray
    """All nodes of the file, as (count, 3)."""
    axes: list[int]
    """The coordinates that vary."""
    blocks: list[tuple[str, np.ndarray]]
    """The cells as the file has them, under meshio's name for their type."""
    cells: np.ndarray
    """The corners of each triangle, tetrahedron or hexahedron that the problem is solved on."""
    materials: list[Tag]
    """Their members are rows of `cells`."""
    boundaries: list[Tag]
    """Their members are facets, each a row of its corners."""

    def __iter__(self) -> Iterator[np.ndarray]:
        """Everything, as arrays, for the cache to digest."""
        yield from (self.points, self.cells)
        for kind, nodes in self.blocks:
            yield from (np.array(kind), nodes)
        for tag in self.materials + self.boundaries:
            yield from (np.array(str(tag)), tag.members)


def place(point: np.ndarray, digits: int = 9) -> str:
    """A point, as a message names it."""
    return f"({', '.join(f'{value + 0:.{digits}g}' for value in point)})"


def set_keys(rows: np.ndarray) -> np.ndarray:
    """One number for each row of nodes, which is the same for the same nodes in any order.

    It is a sum of 64-bit hashes, so that two other sets practically never share it.
    """
    hashed = rows.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        hashed = (hashed ^ (hashed >> np.uint64(shift))) * np.uint64(factor)  # SplitMix64
    return hashed.sum(axis=-1)


def find(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The place of each key among the others, or −1."""
    if not len(among):
        return np.full(len(keys), -1)
    order = np.argsort(among)
    places = order[np.searchsorted(among, keys, sorter=order).clip(max=len(among) - 1)]
    return np.where(among[places] == keys, places, -1)
