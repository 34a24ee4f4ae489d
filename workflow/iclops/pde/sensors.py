"""Read a finite-element function at any points."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.pde.elements import Elements
from iclops.pde.forms import Matrix

_SLACK = 0.1
"""How far outside a cell a point may lie, for the cell's size. Flat facets cut off round parts."""


def probes(elements: Elements, points: np.ndarray, where: Callable[[int], str]) -> Matrix:
    """The matrix from a state to its values at the points, with each point's components together.

    `where` names a point by its number.
    """
    corners = elements.nodes[elements.numbering.element_dofs]
    low, high = corners.min(axis=0), corners.max(axis=0)
    slack = _SLACK * (high - low).max(axis=1)
    low, high = (low.T - slack).copy(), (high.T + slack).copy()
    near = [np.flatnonzero(((low <= p) & (p <= high)).all(axis=0)) for p in points[..., None]]
    owners, cells = np.arange(len(points)).repeat(list(map(len, near))), np.concatenate(near)
    inside, distances = _nearest(elements, cells, points[owners])
    order = np.argsort(distances)
    order = order[distances[order] <= slack[cells[order]]]
    found, first = np.unique(owners[order], return_index=True)
    if len(outside := np.setdiff1d(np.arange(len(points)), found)):
        box = f"{place(elements.nodes.min(axis=0), 4)} to {place(elements.nodes.max(axis=0), 4)}"
        raise IclopsError(
            f"{where(outside[0])}: the sensor at {place(points[outside[0]])} is outside the mesh"
            + (f", like {len(outside) - 1} more" if len(outside) > 1 else "")
            + f". The mesh's box is from {box}"
        )
    best = order[first]
    nodes = elements.numbering.element_dofs[:, cells[best]]
    shapes = [elements.element.lbasis(inside[:, best], k)[0] for k in range(len(nodes))]
    rows = np.broadcast_to(np.arange(len(points)), nodes.shape)
    entries = np.ravel(shapes), (rows.ravel(), nodes.ravel())
    scalar = sparse.csr_array(entries, (len(points), elements.numbering.N))
    return sparse.kron(scalar, sparse.eye_array(elements.components), "csr")


def _nearest(
    elements: Elements, cells: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By Newton's method: each point's reference coordinates within its cell, and what is left."""
    nodes = elements.nodes[elements.numbering.element_dofs[:, cells]]
    is_simplex = len(elements.domain.mesh.t) == points.shape[1] + 1
    inside = np.full(points.T.shape, 0.25 if is_simplex else 0.5)
    for step in range(9):
        shapes = [elements.element.lbasis(inside, k) for k in range(len(nodes))]
        values, slopes = (np.array(each) for each in zip(*shapes, strict=True))
        left = points - np.einsum("kc,kca->ca", values, nodes)
        if step < 8:
            jacobians = np.einsum("krc,kca->car", slopes, nodes)
            inside = (inside + np.linalg.solve(jacobians, left[..., None])[..., 0].T).clip(0, None)
            inside = inside / inside.sum(axis=0).clip(1) if is_simplex else inside.clip(max=1)
    return inside, np.linalg.norm(left, axis=1)
