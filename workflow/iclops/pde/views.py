"""A flat picture of a mesh: the mesh itself in 2-D, and in 3-D its surface or a slice."""

from typing import NamedTuple

import numpy as np
import skfem
from scipy import sparse

from iclops.core.weights import Arrays
from iclops.pde.elements import Elements
from iclops.pde.forms import Matrix

_TO_THE_EYE = np.array([1.0, -1.5, 1.1]) / np.linalg.norm([1.0, -1.5, 1.1])
_LEVELS = (0.5, 0.3, 0.7, 0.1, 0.9)
"""The places along an axis at which a slice is tried."""


class View(NamedTuple):
    points: np.ndarray
    triangles: np.ndarray
    """In the order in which to paint them."""
    from_vertices: Matrix
    """Takes values at the mesh's vertices to the points."""
    cells: np.ndarray
    """The cell of each triangle."""
    of_solid: Arrays = {}  # noqa: RUF012
    """A slice's `plane` is the axis across it, and its place on that axis. A surface's `light` says
    how brightly each triangle is lit, up to 1."""


def view_of(elements: Elements) -> View:
    """A surface on which u is mostly fixed would show nothing, so such a solid is sliced."""
    mesh = elements.domain.mesh
    if mesh.dim() < 3:
        return View(mesh.p.T, mesh.t.T, sparse.eye_array(mesh.nvertices), np.arange(mesh.nelements))
    is_hidden = len(elements.fixed_facets) > len(mesh.boundary_facets()) / 2
    return _slice(mesh) if is_hidden else _surface(mesh)


def _surface(mesh: skfem.Mesh) -> View:
    outer = mesh.boundary_facets()
    cells = mesh.f2t[0, outer]
    local = np.array(mesh.refdom.facets)[(mesh.t2f[:, cells] == outer).argmax(axis=0)]
    faces = mesh.t[local, cells[:, None]]
    triangles = np.concatenate([faces[:, [0, k, k + 1]] for k in range(1, faces.shape[1] - 1)])
    cells = np.resize(cells, len(triangles))
    corners = mesh.p.T[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    outwards = corners.mean(axis=1) - mesh.p.T[mesh.t.T[cells]].mean(axis=1)
    facing = normals @ _TO_THE_EYE * np.sign(np.sum(normals * outwards, axis=1))
    seen = np.flatnonzero(facing > 0)
    seen = seen[np.argsort(corners[seen].mean(axis=1) @ _TO_THE_EYE)]
    right = np.cross([0, 0, 1], _TO_THE_EYE) / np.hypot(*_TO_THE_EYE[:2])
    points = mesh.p.T @ np.column_stack([right, np.cross(_TO_THE_EYE, right)])
    light = 0.6 + 0.4 * facing[seen] / np.linalg.norm(normals[seen], axis=1)
    unchanged = sparse.eye_array(len(points))
    return View(points, triangles[seen], unchanged, cells[seen], {"light": light})


def _slice(mesh: skfem.Mesh) -> View:
    """Of the planes that are tried, the one that cuts the largest area. Central ones come first."""
    views = [_cut(mesh, axis, share) for share in _LEVELS for axis in (2, 1, 0)]
    areas = []
    for view in views:
        corners = view.points[view.triangles]
        areas.append(np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum())
    return views[int(np.argmax(np.array(areas) > 0.9 * max(areas)))]


def _cut(mesh: skfem.Mesh, axis: int, share: float) -> View:
    level = mesh.p[axis].min() + share * np.ptp(mesh.p[axis])
    heights = mesh.p[axis] - level
    above = heights[mesh.t] > 0
    cells = np.flatnonzero(above.any(axis=0) & ~above.all(axis=0))
    ends = mesh.t.T[cells][:, np.array(mesh.refdom.edges)]  # (cells, edges, 2)
    start, end = heights[ends[..., 0]], heights[ends[..., 1]]
    crosses = (start > 0) != (end > 0)
    along = np.divide(start, start - end, out=np.zeros_like(start), where=crosses)
    entries = (
        np.stack([1 - along, along], axis=-1).ravel(),
        ends.ravel(),
        2 * np.arange(along.size + 1),
    )
    weights = sparse.csr_array(entries, (along.size, mesh.nvertices))
    points = weights @ np.delete(mesh.p.T, axis, axis=1)
    # Each cell's cut is a convex polygon, whose corners are put in order by their angle.
    corners, counts = (points @ [1, 1j]).reshape(crosses.shape), crosses.sum(axis=1)
    centres = (corners * crosses).sum(axis=1) / counts
    order = np.argsort(np.where(crosses, np.angle(corners - centres[:, None]), np.inf), axis=1)
    order += crosses.shape[1] * np.arange(len(cells))[:, None]
    fans = [(order[counts > k + 1][:, [0, k, k + 1]], cells[counts > k + 1]) for k in range(1, 5)]
    triangles, cells = map(np.concatenate, zip(*fans, strict=True))
    return View(points, triangles, weights, cells, {"plane": np.array([axis, level])})
