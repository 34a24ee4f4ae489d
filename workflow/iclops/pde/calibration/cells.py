"""A correction on each patch, for what no mode explains of accurate solutions.

It is the least-squares solution of the equations, with a slight penalty on the jumps between
neighbours. A second pass lifts that penalty where the first found an edge.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr
from scipy.spatial import KDTree

from iclops.pde.assembly import Matrix
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.from_fields import Residual
from iclops.pde.solvers import factors

_LEAST_PENALTY = 1e-10
_USUAL_JUMP = 0.1
_LEAST_SHARE = 0.02
"""Of its former value, that a positive coefficient keeps."""
_MOST_FACTORISED = {1: 10**6, 2: 200_000, 3: 50_000}
_ITERATIONS = 1000
_HEAVY_TAILS = 3
"""Jumps are not Gaussian, so the draws are wider by this factor."""


def corrected(
    guess: Guess, equations: Residual, noise: float, rng: np.random.Generator, draws: int
) -> tuple[Guess, list[np.ndarray]]:
    """The new coefficients, and draws of their errors. `noise` is that of the equations."""
    free, unknowns = guess.of.mesh.free, guess.of.unknowns
    cases = zip(equations.scales, equations.states, strict=True)
    blocks = [sparse.vstack(guess.by_patch(u)).tocsc()[:, free] * scales for scales, u in cases]
    design, left = sparse.hstack(blocks).T.tocsr(), equations.residuals(guess).ravel()
    if design.shape[1] <= _MOST_FACTORISED[unknowns[0].centres.shape[1]]:
        jumps = sparse.block_diag([_jumps(each.centres) for each in unknowns], "csr")
        found = _by_factors(design, left, jumps, noise, rng, draws)
    else:
        found = _by_iterations(design, left, noise, rng, draws)
    parts = np.split(found, np.cumsum([len(each.centres) for each in unknowns])[:-1])
    values, errors = [], []
    for each, old, units, part in zip(unknowns, guess.values, guess.units, parts, strict=True):
        changes = units[:, None] * part[each.patches]
        new = old + changes[:, 0]
        values.append(new if each.speed else new.clip(_LEAST_SHARE * old))
        errors.append(changes[:, 1:])
    return replace(guess, values=values), errors


def _jumps(centres: np.ndarray) -> Matrix:
    """From each patch to its nearest ones, and a tenth of its own value."""
    count, each = len(centres), sparse.eye_array(len(centres), format="csr")
    nearest = KDTree(centres).query(centres, range(1, min(count, 4) + 1))[1][:, 1:]
    starts = np.arange(count).repeat(nearest.shape[1])
    return sparse.vstack([each[starts] - each[nearest.ravel()], each / 10])


def _by_factors(
    design: Matrix,
    left: np.ndarray,
    jumps: Matrix,
    noise: float,
    rng: np.random.Generator,
    draws: int,
) -> np.ndarray:
    """The correction in the first column, and the draws in the others."""
    normal, prior, (equations, count) = design.T @ design, jumps, design.shape
    for is_last in (False, True):
        penalty = max(_LEAST_PENALTY, (noise / _USUAL_JUMP) ** 2)
        inverse = factors(normal + penalty * (prior.T @ prior))
        found = inverse.solve(design.T @ left)
        spare = max(equations - count, equations / 20)
        noise = max(noise, float(np.linalg.norm(left - design @ found) / np.sqrt(spare)))
        if not is_last:
            sizes = np.abs(jumps @ found)
            prior = jumps / np.hypot(1, sizes / (3 * np.median(sizes) + 1e-6)).clip(max=30)[:, None]
    spread = _HEAVY_TAILS * np.linalg.norm(prior @ found) / np.sqrt(min(equations, count))
    noise = max(noise, np.sqrt(penalty) * spread)
    pushes = noise * (design.T @ rng.standard_normal((equations, draws)))
    pushes += penalty * spread * (prior.T @ rng.standard_normal((prior.shape[0], draws)))
    return np.column_stack([found, inverse.solve(pushes)])


def _by_iterations(
    design: Matrix, left: np.ndarray, noise: float, rng: np.random.Generator, draws: int
) -> np.ndarray:
    """Stopping early takes the penalty's place. The error is that on a shuffled correction."""
    scales = 1 / np.sqrt(design.power(2).sum(axis=0) + 1e-7)
    scaled = (design * scales).tocsr()

    def solved(data: np.ndarray) -> np.ndarray:
        return scales * lsmr(scaled, data, noise, 0, 0, 0, _ITERATIONS)[0]

    found = solved(left)
    other = rng.permutation(found)
    error = solved(design @ other + noise * rng.standard_normal(len(left))) - other
    return np.column_stack([found, np.outer(error, np.ones(draws))])
