"""A correction on each patch, for what no mode explains of accurate solutions.

It is the least-squares solution of the equations, with a slight penalty on the jumps between
neighbours. A further pass lifts that penalty where the first found an edge.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr
from scipy.spatial import KDTree

from iclops.core.streams import stream
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.misfits import Residual
from iclops.pde.forms import Matrix
from iclops.pde.solvers import factors

_LEAST_PENALTY = 1e-10
_USUAL_JUMP = 3
_OWN_SHARE = 0.1
"""A patch's own change is penalised too, as a jump of this share."""
_LEAST_SHARE = 0.02
"""Of its former value, that a positive coefficient keeps."""
_MOST_FACTORISED = {1: 10**6, 2: 200_000, 3: 50_000}
_PASSES, _ITERATIONS = 3, 1000
_HEAVY_TAILS = 3
"""Jumps are not Gaussian, so the draws are wider by this factor."""


def corrected(
    guess: Guess, equations: Residual, noise: float, draws: int, keeps_scale: bool
) -> tuple[Guess, list[np.ndarray]]:
    """The new coefficients, and draws of their errors. `noise` is that of the equations."""
    free, unknowns, rng = guess.of.mesh.free, guess.of.unknowns, stream(0, "cells")
    most = _MOST_FACTORISED[unknowns[0].centres.shape[1]]
    # Where there is room, a coefficient of gradients may vary within a cell too.
    has_room = sum(len(each.patches) for each in unknowns) <= most
    is_fine = [has_room and part.operators != "values" for part in guess.of.parts]
    pairs = list(zip(unknowns, is_fine, strict=True))
    groups = [np.arange(len(each.patches)) if fine else each.patches for each, fine in pairs]
    places = [each.form.points if fine else each.centres for each, fine in pairs]
    blocks = [
        sparse.vstack(guess.by_patch(state, groups)).tocsc()[:, free] * scales
        for scales, state in zip(equations.scales, equations.states, strict=True)
    ]
    design, left = sparse.hstack(blocks).T.tocsr(), equations.residuals(guess).ravel()
    if keeps_scale:  # one value stays as it is, and the scale is restored below
        anchor = sparse.eye_array(1, design.shape[1], k=int(design.power(2).sum(axis=0).argmax()))
        design, left = sparse.vstack([design, 100 * anchor], "csr"), np.append(left, 0)
    if design.shape[1] <= most:
        jumps = sparse.block_diag(list(map(_jumps, places)), "csr")
        found = _by_factors(design, left, jumps, noise, rng, draws)
    else:
        found = _by_iterations(design, left, noise, rng, draws)
    if keeps_scale:
        found[:, 0] += 1
        found /= np.median(found[:, 0])
        found[:, 0] -= 1
    parts = np.split(found, np.cumsum(list(map(len, places)))[:-1])
    parts = [part[group] for part, group in zip(parts, groups, strict=True)]
    values, errors = [], []
    for each, old, units, part in zip(unknowns, guess.values, guess.units, parts, strict=True):
        changes = units[:, None] * part
        new = old + changes[:, 0]
        values.append(new if each.speed else new.clip(_LEAST_SHARE * old))
        errors.append(changes[:, 1:])
    return replace(guess, values=values), errors


def _jumps(centres: np.ndarray) -> Matrix:
    """From each patch to its nearest ones."""
    count, each = len(centres), sparse.eye_array(len(centres), format="csr")
    ranks = range(1, min(count, 2 * centres.shape[1] + 1) + 1)
    nearest = KDTree(centres).query(centres, ranks)[1][:, 1:]
    starts = np.arange(count).repeat(nearest.shape[1])
    return each[starts] - each[nearest.ravel()]


def _by_factors(
    design: Matrix,
    left: np.ndarray,
    jumps: Matrix,
    noise: float,
    rng: np.random.Generator,
    draws: int,
) -> np.ndarray:
    """The correction in the first column, and the draws in the others."""
    normal, (equations, count) = design.T @ design, design.shape
    prior, has_edges = sparse.vstack([jumps, _OWN_SHARE * sparse.eye_array(count)]), False
    for passes_left in reversed(range(_PASSES)):
        penalty = max(_LEAST_PENALTY, (noise / _USUAL_JUMP) ** 2)
        inverse = factors(normal + penalty * (prior.T @ prior))
        found = inverse.solve(design.T @ left)
        spare = max(equations - count, equations / 20)
        noise = max(noise, float(np.linalg.norm(left - design @ found) / np.sqrt(spare)))
        if not passes_left or (has_edges and found.min() > -1):
            break
        if has_edges := (noise / _USUAL_JUMP) ** 2 < 10 * penalty:  # or else they are noise
            sizes = np.abs(jumps @ found)
            lifts = np.hypot(1, sizes / (3 * np.median(sizes) + 1e-6)).clip(max=30)
            # Away from all loads, a coefficient of 0 fits too. So one that nears 0 is held back.
            own = _OWN_SHARE / (1 + found).clip(_LEAST_SHARE, 1)
            prior = sparse.vstack([jumps / lifts[:, None], sparse.diags_array(own)])
    spread = _HEAVY_TAILS * np.linalg.norm(prior @ found) / np.sqrt(min(equations, count))
    spread *= np.sqrt(max(1, count / equations))  # what few equations show understates the jumps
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
