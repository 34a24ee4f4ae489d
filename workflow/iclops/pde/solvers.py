"""Eigenfunctions and solutions on the whole mesh. Nothing here is dense in the mesh's size."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh, gcrotmk, lobpcg, splu

from iclops.core.errors import IclopsError
from iclops.pde.assembly import Matrix, dense
from iclops.pde.space import Space

MOST_FACTORISED = 30_000
"""In 3-D, the factors of more unknowns than this take too long, and multigrid takes over."""
_SPARE = 8  # further eigenvalues, so that the cut sees the whole of a repeated one
_TOLERANCE = 1e-6


def lowest_modes(space: Space, stiffness: Matrix, size: int) -> np.ndarray:
    """The first eigenfunctions of a symmetric form, orthonormal in L²."""
    mass, wanted = space.full_mass, size + _SPARE
    markers = np.random.default_rng(0).standard_normal((wanted, space.size))
    # Without a fixed boundary the least eigenvalue is 0, so the shift keeps the matrix definite.
    shift = (1e-9 if _is_factorised(space) else 1e-5) * (scale := stiffness.trace() / mass.trace())
    if space.size <= 4 * wanted:
        values, vectors = eigh(dense(stiffness), dense(mass))
    elif _is_factorised(space):
        inverse = LinearOperator(mass.shape, _factors(stiffness + shift * mass).solve, dtype=float)
        values, vectors = eigsh(stiffness, wanted, mass, -shift, OPinv=inverse, v0=markers[0])
    else:
        values, vectors = _iterated_modes(space, stiffness, shift, markers.T, size)
    order = np.argsort(values)
    values, vectors = values[order], vectors[:, order]
    # Solvers differ in signs and in how they span a repeated eigenvalue. Fixed markers settle both,
    # so that every machine means the same by a coordinate.
    breaks = np.flatnonzero(np.diff(values) > 1e-7 * values[1:] + 1e-13 * scale) + 1
    for group in np.split(np.arange(len(values)), breaks):
        if group[0] < size:
            left, _, right = np.linalg.svd((markers[: len(group)] @ vectors[:, group]).T)
            vectors[:, group] = vectors[:, group] @ left @ right
    return np.ascontiguousarray(vectors[:, :size])


def _iterated_modes(
    space: Space, stiffness: Matrix, shift: float, start: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """By LOBPCG. Its tolerance is absolute, so both matrices are brought to a unit scale."""
    stiffness = stiffness + shift * space.full_mass
    unit = space.full_mass.trace() / space.size
    mass, preconditioner = space.full_mass / unit, _multigrid(space, stiffness)
    start = preconditioner @ start
    usual = np.median(np.sum(start * (stiffness @ start), 0) / np.sum(start * (mass @ start), 0))
    stiffness = stiffness / usual
    with warnings.catch_warnings(action="ignore"):  # the spare ones need not converge
        values, vectors = lobpcg(
            stiffness,
            start,
            mass,
            usual * preconditioner,
            tol=_TOLERANCE,
            maxiter=80,
            largest=False,
        )
    residuals = np.linalg.norm(stiffness @ vectors - mass @ vectors * values, axis=0)
    if (worst := residuals[np.argsort(values)[:size]].max() / values.max()) > 1e-2:
        warnings.warn(
            f"the eigenfunctions have a residual of {worst:.2g}. They still make a sound basis, "
            "and basis_error says how good it is",
            stacklevel=2,
        )
    return values * usual / unit - shift, vectors / np.sqrt(unit)


def solve(space: Space, matrix: Matrix, loads: np.ndarray) -> np.ndarray:
    """The solutions for these loads, one a column."""
    if _is_factorised(space):
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A").solve(loads)
    preconditioner, solutions = _multigrid(space, (matrix + matrix.T) / 2), []
    for load in loads.T:
        solution, failed = gcrotmk(matrix, load, rtol=1e-8, M=preconditioner, maxiter=50)
        if failed:
            raise IclopsError("multigrid did not converge on the whole mesh")
        solutions.append(solution)
    return np.column_stack(solutions)


def _is_factorised(space: Space) -> bool:
    return space.nodes.shape[1] < 3 or space.size <= MOST_FACTORISED


def _factors(matrix: Matrix) -> Any:
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})


def _multigrid(space: Space, matrix: Matrix) -> LinearOperator:
    """One cycle of algebraic multigrid. For a vector, its coarse levels keep the rigid motions."""
    import pyamg

    matrix, rigid_modes = matrix.tocsr(), None
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    if space.components == 3:
        places = (space.nodes - space.nodes.mean(axis=0)) / space.extent.max()
        fields = [np.broadcast_to(axis, places.shape) for axis in np.eye(3)]
        fields += [np.cross(axis, places) for axis in np.eye(3)]
        rigid_modes = space.on_nodes.T @ np.column_stack([each.ravel() for each in fields])
        matrix = matrix.tobsr((3, 3))
    # The default weighting draws random numbers.
    smooth = "jacobi", {"weighting": "local"}
    levels = pyamg.smoothed_aggregation_solver(matrix, rigid_modes, smooth=smooth, max_coarse=500)
    return levels.aspreconditioner()
