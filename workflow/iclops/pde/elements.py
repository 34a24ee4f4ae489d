"""Spaces on a mesh: P1 elements, finite differences, and the first Laplace eigenfunctions."""

from dataclasses import replace

import numpy as np
import skfem
from scipy import sparse

from iclops.common.errors import IclopsError
from iclops.pde.assembly import Form, Matrix, dense
from iclops.pde.space import Space


def p1_space(mesh: skfem.Mesh) -> Space:
    """Hat functions at the interior nodes, in the mesh's order."""
    # Long 1-D elements get more Gauss points, so that even a coarse mesh resolves the fields.
    order = 2 * max(3, 256 // mesh.nelements) - 1 if mesh.dim() == 1 else 2
    basis = skfem.Basis(mesh, mesh.elem(), intorder=order)
    interior = mesh.interior_nodes()
    points = np.asarray(basis.global_coordinates()).reshape(mesh.dim(), -1).T
    weights = basis.dx.ravel()
    rows = np.tile(np.arange(len(weights)), basis.Nbfun)
    columns = np.repeat(basis.element_dofs.ravel(), basis.dx.shape[1])

    def operator(local: list[np.ndarray]) -> Matrix:
        return sparse.csr_array((np.ravel(local), (rows, columns)))[:, interior]

    def at(x: np.ndarray) -> Matrix:
        try:
            return sparse.csr_array(basis.probes(x.T))[:, interior]
        except ValueError as error:
            raise IclopsError("the two discretisations do not cover the same domain") from error

    shapes = [function for (function,) in basis.basis]
    slopes = [operator([shape.grad[axis] for shape in shapes]) for axis in range(mesh.dim())]
    stiffness = Form(points, weights, slopes)
    mass = Form(points, weights, [operator([np.asarray(shape) for shape in shapes])])
    on_nodes = sparse.eye_array(mesh.nvertices, format="csr")[:, interior]
    gram = stiffness.matrix() + mass.matrix()
    return Space(stiffness, mass, gram, at, mesh.p.T, mesh.t.T, on_nodes)


def difference_space(mesh: skfem.Mesh) -> Space:
    """The three- or five-point scheme on a regular grid, times the cell volume.

    That factor makes the right-hand side a load vector. Errors are those of the P1 interpolant.
    """
    space = p1_space(mesh)
    start, end = mesh.t if mesh.dim() == 1 else mesh.facets
    along_axis = np.count_nonzero(space.nodes[end] - space.nodes[start], axis=1) == 1
    start, end = start[along_axis], end[along_axis]
    spacing = np.linalg.norm(space.nodes[end[0]] - space.nodes[start[0]])
    volume = spacing ** mesh.dim()
    midpoints = (space.nodes[start] + space.nodes[end]) / 2
    difference = (space.on_nodes[end] - space.on_nodes[start]) / spacing
    interior = mesh.interior_nodes()
    return replace(
        space,
        stiffness=Form(midpoints, np.full(len(start), volume), [difference]),
        mass=Form(space.nodes[interior], np.full(space.size, volume), [space.on_nodes[interior]]),
    )


def eigen_space(mesh: skfem.Mesh, size: int) -> Space:
    """The first Dirichlet eigenfunctions of the P1 Laplacian, orthonormal in L²."""
    full = p1_space(mesh)
    basis = _eigenfunctions(full, size)
    return Space(
        stiffness=full.stiffness.restricted(basis),
        mass=full.mass.restricted(basis),
        gram=basis.T @ (full.gram @ basis),
        at=lambda points: full.at(points) @ basis,
        nodes=full.nodes,
        cells=full.cells,
        on_nodes=full.on_nodes @ basis,
    )


def _eigenfunctions(space: Space, size: int) -> np.ndarray:
    from scipy.linalg import eigh
    from scipy.sparse.linalg import eigsh

    stiffness, mass = space.stiffness.matrix(), space.mass.matrix()
    wanted = size + 8  # so that the cut at `size` sees the whole of a repeated eigenvalue
    markers = np.random.default_rng(0).standard_normal((wanted, space.size))
    if space.size <= 4 * wanted:
        values, vectors = eigh(dense(stiffness), dense(mass))
    else:
        values, vectors = eigsh(stiffness.tocsc(), wanted, mass.tocsc(), sigma=0, v0=markers[0])
    # Solvers differ in signs and in how they span a repeated eigenvalue. Fixed markers settle both,
    # so that every machine means the same by a coordinate.
    breaks = np.flatnonzero(np.diff(values) > 1e-7 * values[1:]) + 1
    for group in np.split(np.arange(len(values)), breaks):
        if group[0] < size:
            left, _, right = np.linalg.svd((markers[: len(group)] @ vectors[:, group]).T)
            vectors[:, group] = vectors[:, group] @ left @ right
    return vectors[:, :size]
