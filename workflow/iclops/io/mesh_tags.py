"""The tags of a mesh file, wherever its format keeps them.

A tag on cells of the mesh's own dimension is a material. A tag on facets is a boundary, and so is a
set of nodes, which stands for the outer facets that have all their corners in it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from iclops.core.mesh_file import FACETS, Tag, set_keys
from iclops.io.mesh_formats import UNNAMED

_MOST_VALUES = 1000
"""An array of more different whole numbers than this numbers the cells, and does not group them."""
# scikit-fem saves a boundary as one bit for each facet of a cell, by the number of its corners.
_SKFEM_FACETS = {
    (3, 2): [[0, 1], [1, 2], [0, 2]],
    (4, 2): [[0, 1], [1, 2], [2, 3], [0, 3]],
    (4, 3): [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]],
    (8, 3): [[0, 4, 7, 3], [0, 3, 2, 1], [0, 1, 5, 4], [3, 7, 6, 2], [4, 5, 6, 7], [1, 2, 6, 5]],
}


class _Group(NamedTuple):
    name: str
    number: int | None
    rows: dict[int, np.ndarray]
    """The group's cells, by the number of their block."""


def read_tags(
    mesh: Any, corners: dict[int, np.ndarray], cells: np.ndarray, owners: np.ndarray, dim: int
) -> tuple[list[Tag], list[Tag]]:
    """The materials and the boundaries.

    `corners` holds meshio's blocks of cells and of facets, by their place in `mesh.cells`. `owners`
    has the key of the file's cell that each of the `cells` is part of.
    """
    local = FACETS[cells.shape[1], dim]
    bulk = [index for index in corners if mesh.cells[index].dim == dim]
    sides = [i for i, each in corners.items() if i not in bulk and each.shape[1] == len(local[0])]

    def tags(blocks: list[int], of_dim: int) -> Iterator[tuple[_Group, list[np.ndarray]]]:
        for group in _groups(mesh, blocks, of_dim) if blocks else ():
            yield group, [corners[index][rows] for index, rows in group.rows.items()]

    materials = []
    for group, parts in tags(bulk, dim):
        inside = np.isin(owners, np.concatenate([set_keys(part) for part in parts]))
        materials.append(Tag(group.name, group.number, np.flatnonzero(inside)))
    boundaries = [Tag(g.name, g.number, np.concatenate(parts)) for g, parts in tags(sides, dim - 1)]
    boundaries += _skfem_boundaries(mesh, {index: corners[index] for index in bulk}, dim)
    node_groups = {
        name: np.flatnonzero(np.isin(mesh.point_data["point_tags"], numbers))
        for name, numbers in _families_of_groups(getattr(mesh, "point_tags", {})).items()
        if "point_tags" in mesh.point_data
    }
    for name, nodes in (mesh.point_sets | node_groups).items():
        if name not in [tag.name for tag in boundaries]:
            boundaries.append(Tag(name, None, _outer_facets(cells, local, nodes)))
    return materials, [tag for tag in boundaries if len(tag.members)]


def _groups(mesh: Any, blocks: list[int], dim: int) -> list[_Group]:
    numbers = {
        name: int(entry[0])
        for name, entry in mesh.field_data.items()
        if np.shape(entry) == (2,) and entry[1] == dim  # Gmsh's names of physical groups
    }
    groups = []
    for name, rows in mesh.cell_sets.items():
        given = {i: each for i, each in enumerate(rows) if i in blocks and each is not None}
        held = {index: np.asarray(each, int) for index, each in given.items()}
        if not name.startswith("gmsh:") and any(map(len, held.values())):
            groups.append(_Group("" if name.startswith(UNNAMED) else name, numbers.get(name), held))
    names = {number: name for name, number in numbers.items()}
    taken = {group.number for group in groups}
    arrays = dict(_whole_numbers(mesh, blocks))
    if getattr(mesh, "cell_tags", None) and "cell_tags" in arrays:
        groups += _med_groups(mesh.cell_tags, arrays["cell_tags"])
        taken |= {0, *(number for number, named in mesh.cell_tags.items() if named)}
    if "gmsh:physical" in arrays:  # Gmsh's own entities matter only where the user made no groups
        arrays.pop("gmsh:geometrical", None)
    plain = [key for key in arrays if not key.startswith("skfem:")]
    for key, values in arrays.items():
        for value in np.unique(np.concatenate(list(values.values()))).astype(int).tolist():
            rows = {index: np.flatnonzero(each == value) for index, each in values.items()}
            if key.startswith("skfem:s:") and value:
                groups.append(_Group(key.removeprefix("skfem:s:"), None, rows))
            elif key not in plain or value in taken or (key.startswith("gmsh:") and not value):
                continue
            elif key == "gmsh:physical" or len(plain) == 1:
                groups.append(_Group(names.get(value, ""), value, rows))
            else:
                groups.append(_Group(f"{key}={value}", None, rows))
    return groups


def _med_groups(families: dict[int, list[str]], values: dict[int, np.ndarray]) -> list[_Group]:
    """MED gives each cell a family, which stands for all the groups that the cell is in."""
    groups = []
    for name, numbers in _families_of_groups(families).items():
        rows = {index: np.flatnonzero(np.isin(each, numbers)) for index, each in values.items()}
        if any(map(len, rows.values())):
            is_whole_family = len(numbers) == 1 and len(families[numbers[0]]) == 1
            groups.append(_Group(name, numbers[0] if is_whole_family else None, rows))
    return groups


def _families_of_groups(families: dict[int, list[str]]) -> dict[str, list[int]]:
    names = dict.fromkeys(name for named in families.values() for name in named)
    return {name: [int(n) for n, named in families.items() if name in named] for name in names}


def _whole_numbers(mesh: Any, blocks: list[int]) -> Iterator[tuple[str, dict[int, np.ndarray]]]:
    """The arrays that have one whole number for each cell, and not 0 for all."""
    for key, data in mesh.cell_data.items():
        values = {index: np.ravel(data[index]) for index in blocks}
        if any(len(each) != len(mesh.cells[index]) for index, each in values.items()):
            continue
        distinct = np.unique(np.concatenate(list(values.values())))
        is_whole = distinct.dtype.kind in "iuf" and np.array_equal(distinct, distinct.round())
        if is_whole and distinct.any() and len(distinct) <= _MOST_VALUES:
            yield key, values


def _skfem_boundaries(mesh: Any, corners: dict[int, np.ndarray], dim: int) -> Iterator[Tag]:
    for key, data in mesh.cell_data.items():
        if key.startswith("skfem:b:"):
            facets = [
                cells[:, local][np.ravel(data[index]).astype(int) >> bit & 1 == 1]
                for index, cells in corners.items()
                for bit, local in enumerate(_SKFEM_FACETS[cells.shape[1], dim])
            ]
            yield Tag(key.removeprefix("skfem:b:"), None, np.concatenate(facets))


def _outer_facets(cells: np.ndarray, local: list[list[int]], nodes: np.ndarray) -> np.ndarray:
    inside = np.isin(cells, nodes)
    facets = np.concatenate([cells[inside[:, each].all(axis=1)][:, each] for each in local])
    _, first, counts = np.unique(set_keys(facets), return_index=True, return_counts=True)
    return facets[first[counts == 1]]
