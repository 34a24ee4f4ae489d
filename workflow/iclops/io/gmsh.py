"""The physical groups of a Gmsh 4 file that meshio leaves out.

Of an entity's groups, it keeps the first and those that have names.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

UNNAMED = "unnamed group "


def with_all_groups(mesh: Any, path: Path) -> Any:
    """The mesh with a set of cells for each group without a name, which `UNNAMED` marks."""
    named = {tuple(entry) for entry in mesh.field_data.values()}
    for (dim, number), entities in sorted(_entities_of_groups(path).items()):
        if (number, dim) not in named:
            name = f"{UNNAMED}{dim}:{number}"
            mesh.field_data[name] = [number, dim]
            mesh.cell_sets[name] = [
                np.flatnonzero(np.isin(owners, entities) & (block.dim == dim))
                for block, owners in zip(
                    mesh.cells, mesh.cell_data["gmsh:geometrical"], strict=True
                )
            ]
    return mesh


def _entities_of_groups(path: Path) -> dict[tuple[int, int], list[int]]:
    """By each group's dimension and number, from the section $Entities."""
    groups = defaultdict(list)
    with path.open("rb") as file:
        lines = map(bytes.strip, file)
        next(line for line in lines if line == b"$MeshFormat")
        version, is_binary, size = next(lines).decode().split()[:3]
        if version[0] != "4" or version == "4.0" or b"$Entities" not in lines:
            return {}

        def take(dtype: str, count: int) -> list[Any]:
            return np.fromfile(file, dtype, count, sep="" if is_binary == "1" else " ").tolist()

        for dim, count in enumerate(take(f"u{size}", 4)):
            for _ in range(count):
                (entity,) = take("i4", 1)
                take("f8", 6 if dim else 3)  # its bounding box
                for number in take("i4", *take(f"u{size}", 1)):
                    groups[dim, number].append(entity)
                if dim:
                    take("i4", *take(f"u{size}", 1))  # the entities that bound it
    return groups
