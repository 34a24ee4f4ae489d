"""Eigenfunctions and solutions on the whole mesh. Nothing here is dense in the mesh's size."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh, gcrotmk, lobpcg, splu

from iclops.core.errors import IclopsError
from iclops.pde.elements import Elements
from iclops.pde.forms import Matrix, dense
from iclops.pde.space import Space

MOST_FACTORISED = 30_000
"""In 3-D, the factors of more unknowns than this take too long, and multigrid takes over."""
_SPARE = 8  # further eigenvalues, so that the cut sees the whole of a repeated one
_TOLERANCE = 1e-6


def lowest_modes(space: Space, stiffness: Matrix, size: int) -> np.ndarray:
    """The first eigenfunctions of a symmetric form, orthonormal in L²."""
    assert space.elements
    mass, wanted = space.full_mass, size + _SPARE
    markers = np.random.default_rng(0).standard_normal((wanted, space.size))
    # Without a fixed boundary the least eigenvalue is 0, so the shift keeps the matrix definite.
    scale = stiffness.trace() / mass.trace()
    shift = (1e-9 if is_factorised(space.elements) else 1e-5) * scale
    if space.size <= 4 * wanted:
        values, vectors = eigh(dense(stiffness), dense(mass))
    elif is_factorised(space.elements):
        inverse = LinearOperator(mass.shape, factors(stiffness + shift * mass).solve, dtype=float)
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
    assert space.elements
    stiffness = stiffness + shift * space.full_mass
    unit = space.full_mass.trace() / space.size
    mass, preconditioner = space.full_mass / unit, _multigrid(space.elements, stiffness)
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


class Inverse:
    """Solves for loads in columns, by sparse factors or else by multigrid."""

    def __init__(self, matrix: Matrix, elements: Elements) -> None:
        self.matrix, self._factors = matrix, None
        if not is_factorised(elements):
            self._cycle = _multigrid(elements, (matrix + matrix.T) / 2)
            return
        try:
            self._factors = factors(matrix, pivoting=0.01)
        except RuntimeError as error:
            raise IclopsError("the PDE's matrix on the whole mesh is singular") from error

    def __call__(self, loads: np.ndarray, adjoint: bool = False, rough: bool = False) -> np.ndarray:
        """With `rough`, three digits will do."""
        if self._factors:
            return self._factors.solve(loads, "T" if adjoint else "N")
        matrix, solutions = self.matrix.T if adjoint else self.matrix, []
        for load in loads.T:
            tolerance = 1e-3 if rough else 1e-9
            solution, failed = gcrotmk(matrix, load, rtol=tolerance, M=self._cycle, maxiter=50)
            if failed:
                raise IclopsError("multigrid did not converge on the whole mesh")
            solutions.append(solution)
        return np.column_stack(solutions)


def is_factorised(elements: Elements) -> bool:
    return elements.domain.mesh.dim() < 3 or len(elements.free) <= MOST_FACTORISED


def factors(matrix: Matrix, pivoting: float = 0) -> Any:
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", pivoting, options={"SymmetricMode": True})


def _multigrid(elements: Elements, matrix: Matrix) -> LinearOperator:
    """One cycle of algebraic multigrid. For a vector, its coarse levels keep the rigid motions."""
    import pyamg

    matrix, rigid_modes = matrix.tocsr(), None
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    if elements.components == 3:
        nodes = elements.nodes
        places = (nodes - nodes.mean(axis=0)) / np.ptp(nodes, axis=0).max()
        fields = [np.broadcast_to(axis, places.shape) for axis in np.eye(3)]
        fields += [np.cross(axis, places) for axis in np.eye(3)]
        rigid_modes = np.column_stack([each.ravel()[elements.free] for each in fields])
        matrix = matrix.tobsr((3, 3))
    # The default weighting draws random numbers.
    smooth = "jacobi", {"weighting": "local"}
    levels = pyamg.smoothed_aggregation_solver(matrix, rigid_modes, smooth=smooth, max_coarse=500)
    return levels.aspreconditioner()
