"""A user's sensors: a table with the coordinates of one in each row."""

from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed
from iclops.io.columns import Table
from iclops.io.in_memory import as_array, as_table
from iclops.pde.assembly import Matrix
from iclops.pde.sensors import probes
from iclops.systems.trained.stored_mesh import StoredMesh

_MOST = 10_000


def read_sensors(mesh: StoredMesh, name: str, given: Any) -> tuple[Matrix, list[str] | None]:
    """The matrix from a state to their readings, and their names if they have any."""
    points, axes = mesh.nodes.points, mesh.axes
    if not isinstance(given, Table) and not hasattr(given, "iloc"):
        given = as_array(name, given)
        given = given.reshape(-1, 1) if len(axes) == 1 and given.ndim < 2 else np.atleast_2d(given)
    table = as_table(name, given, given.width if isinstance(given, Table) else given.shape[-1])
    if table.length > _MOST:
        raise IclopsError(f"{table.where} has {table.length:,} rows, over the limit of {_MOST:,}")
    letters = [each.strip().casefold()[:2].rstrip(" _([") for each in table.names or ()]
    if all(letters.count("xyz"[axis]) == 1 for axis in axes):
        given_axes = [axis for axis in range(3) if "xyz"[axis] in letters]
        columns = [letters.index("xyz"[axis]) for axis in given_axes]
    elif table.width in (len(axes), 3) and not {"x", "y", "z"} & set(letters):
        given_axes, columns = axes if table.width < 3 else [0, 1, 2], list(range(table.width))
    else:
        has = listed(table.names) if table.names else counted(table.width, "column")
        raise IclopsError(
            f"{table.where} has {has}; give one sensor a row, with the columns "
            + listed("xyz"[axis] for axis in axes)
        )
    values, level = table.numbers(columns), points[mesh.cells[0][1][0, 0]]
    for column, axis in enumerate(given_axes):
        is_off = np.abs(values[:, column] - level[axis]) > 1e-3 * np.ptp(points, axis=0).max()
        if axis not in axes and is_off.any():
            raise IclopsError(
                f"{table.where}, row {is_off.argmax() + 1}: the sensor is outside the mesh, which "
                f"has {'xyz'[axis]} = {level[axis]:g}"
            )
    inside = values[:, [given_axes.index(axis) for axis in axes]]
    found = probes(mesh.whole.elements, inside, lambda row: f"{table.where}, row {row + 1}")
    return found, table.row_names()
