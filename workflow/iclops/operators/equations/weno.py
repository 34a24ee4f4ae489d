"""A solver of uₜ + f(u)ₓ = 0 on the periodic interval [0, 1], compiled by numba.

In space it is the fifth-order WENO scheme of Jiang and Shu, on the Lax-Friedrichs splitting
f = ½(f + αu) + ½(f − αu), where α is at least the greatest speed |f′|. In time it is the classical
Runge-Kutta scheme. It computes in the precision of the values that it is given.

A flux comes as a **table** of shape (pieces, 4), for equal pieces of [−REACH, REACH]. Each row
holds a cubic's coefficients, highest first, in powers of the distance from its piece's middle.
"""

import math

import numpy as np
from numba import float32, int32, njit

from iclops.core.compiling import compiled

REACH = 4.0
COURANT = 1.2
"""The greatest α · dt / dx. The scheme is stable up to 1.7, but by then it distorts shocks."""

_GHOSTS = 3  # the cells that a stencil reaches beyond either end
_LANES = 16  # loops run over whole vectors of this many numbers, which spares their slow remainders

# With these flags LLVM vectorises the loops, and a NaN still stays a NaN.
_compiled = compiled(fastmath={"contract", "arcp", "reassoc", "nsz"}, error_model="numpy")


def advance(
    states: np.ndarray,
    table: np.ndarray,
    speed: float,
    time: float,
    longest_step: float = np.inf,
    viscosity: float = 0.0,
    periodic: bool = True,
) -> np.ndarray:
    """Each row of `states` after this time. `speed` is α.

    A `viscosity` ν adds ν uₓₓ, which needs steps under dx² / 2ν. If not `periodic`, the ends let
    waves out.
    """
    cells = states.shape[1]
    steps = max(1, math.ceil(max(time * speed * cells / COURANT, time / longest_step) - 1e-9))
    result, real = np.array(states, order="C"), states.dtype.type
    dt_over_dx, conductance = real(time / steps * cells), real(viscosity * cells)
    _advance(result, table.astype(real), real(speed), dt_over_dx, steps, conductance, periodic)
    return result


@_compiled
def _advance(
    states: np.ndarray,
    table: np.ndarray,
    speed: float,
    dt_over_dx: float,
    steps: int,
    conductance: float,
    periodic: bool,
) -> None:
    cells = states.shape[1]
    room = -(-(cells + 1) // _LANES) * _LANES + _LANES
    stage, total = np.zeros(room, states.dtype), np.zeros(room, states.dtype)
    state, faces = np.zeros_like(stage), np.zeros_like(stage)
    f_plus, f_minus = np.zeros_like(stage), np.zeros_like(stage)
    stage_steps = (np.array([1 / 2, 1 / 2, 1, 0]) * dt_over_dx).astype(states.dtype)
    weights = (np.array([1 / 6, 1 / 3, 1 / 3, 1 / 6]) * dt_over_dx).astype(states.dtype)
    for row in states:
        state[:cells] = row
        stage[_GHOSTS : _GHOSTS + cells] = row
        for _ in range(steps):
            for part in range(4):
                for ghost in range(_GHOSTS):
                    stage[ghost] = stage[cells + ghost if periodic else _GHOSTS]
                    beyond = _GHOSTS + (ghost if periodic else cells - 1)
                    stage[cells + _GHOSTS + ghost] = stage[beyond]
                _split(stage, table, speed, f_plus, f_minus)
                _fluxes_at_faces(f_plus, f_minus, faces)
                for i in range(room - _LANES if conductance else 0):
                    faces[i] -= conductance * (stage[i + _GHOSTS] - stage[i + _GHOSTS - 1])
                _take_stage(state, total, stage, faces, stage_steps[part], weights[part], part == 3)
        row[:] = state[:cells]


@_compiled
def _split(
    values: np.ndarray, table: np.ndarray, speed: float, f_plus: np.ndarray, f_minus: np.ndarray
) -> None:
    """Constants are float32, since a plain one would turn float32 sums into float64."""
    pieces, half, reach = len(table), float32(0.5), float32(REACH)
    if pieces == 1:
        a, b, c, d = table[0]
        for i in range(len(values)):
            x = values[i]
            f_plus[i] = ((a * x + b) * x + c) * x + d
    else:
        width = float32(2 * REACH / pieces)  # exact, for a power of two
        for i in range(len(values)):
            piece = min(max(int32((values[i] + reach) / width), 0), pieces - 1)
            x = values[i] - ((float32(piece) + half) * width - reach)
            f_plus[i] = ((table[piece, 0] * x + table[piece, 1]) * x + table[piece, 2]) * x
            f_plus[i] += table[piece, 3]
    for i in range(len(values)):
        flux, damping = f_plus[i], speed * values[i]
        f_plus[i], f_minus[i] = half * (flux + damping), half * (flux - damping)


@_compiled
def _fluxes_at_faces(plus: np.ndarray, minus: np.ndarray, faces: np.ndarray) -> None:
    """Face i is the left face of cell i, whose values are at i + 3."""
    for i in range(len(faces) - _LANES):
        faces[i] = _reconstruct(
            plus[i], plus[i + 1], plus[i + 2], plus[i + 3], plus[i + 4]
        ) + _reconstruct(minus[i + 5], minus[i + 4], minus[i + 3], minus[i + 2], minus[i + 1])


@_compiled
def _take_stage(
    state: np.ndarray,
    total: np.ndarray,
    stage: np.ndarray,
    faces: np.ndarray,
    stage_step: float,
    weight: float,
    is_last: bool,
) -> None:
    for i in range(len(faces) - _LANES):
        inflow = faces[i] - faces[i + 1]
        total[i] += weight * inflow
        stage[i + _GHOSTS] = state[i] + stage_step * inflow
    if is_last:
        for i in range(len(faces) - _LANES):
            state[i] += total[i]
            stage[i + _GHOSTS], total[i] = state[i], 0


@njit(inline="always")
def _reconstruct(a: float, b: float, c: float, d: float, e: float) -> float:
    """The value half a cell beyond c, from three stencils weighted by their smoothness."""
    first, second, third, fourth = b - a, c - b, d - c, e - d
    two, three, six = float32(2), float32(3), float32(6)
    beta_0 = _smoothness(second - first, three * second - first)
    beta_1 = _smoothness(third - second, third + second)
    beta_2 = _smoothness(fourth - third, three * third - fourth)
    # The weights 1/β₀ : 6/β₁ : 3/β₂, over their common denominator.
    w0, w1, w2 = beta_1 * beta_2, six * beta_0 * beta_2, three * beta_0 * beta_1
    rise_0, rise_1 = float32(5) * second - two * first, second + two * third
    rise_2 = float32(4) * third - fourth
    return c + (w0 * rise_0 + w1 * rise_1 + w2 * rise_2) / (six * (w0 + w1 + w2))


@njit(inline="always")
def _smoothness(curvature: float, slope: float) -> float:
    """Twelve times the stencil's smoothness indicator plus ε = 10⁻⁶, squared."""
    value = float32(13) * curvature * curvature + float32(3) * slope * slope + float32(12e-6)
    return value * value
