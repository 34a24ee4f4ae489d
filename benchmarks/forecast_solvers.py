"""Solve equations with other people's solvers: exponax, py-pde (Zwicker) and SciPy."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

Solve = Callable[[float, int], np.ndarray]
"""From the time between frames and their number, to the frames, with the start first."""


def wavenumbers_of(points: int, length: float = 2 * np.pi) -> np.ndarray:
    return 2 * np.pi / length * np.arange(points // 2 + 1)


def exact_frames(u: np.ndarray, symbol: np.ndarray, interval: float, count: int) -> np.ndarray:
    return np.fft.irfft(np.fft.rfft(u) * np.exp(np.outer(interval * np.arange(count), symbol)))


def integrated(rate: Callable, u: np.ndarray, times: np.ndarray, **options: Any) -> np.ndarray:
    from scipy.integrate import solve_ivp

    options = {"method": "DOP853", "rtol": 1e-10, "atol": 1e-12} | options
    solution = solve_ivp(rate, (0, times[-1]), u, t_eval=times, **options)
    assert solution.success, solution.message
    return solution.y.T


def convected(
    u: np.ndarray,
    length: float,
    coefficients: tuple[float, float, float],
    forcing: Callable[[float], np.ndarray] | None,
    interval: float,
    count: int,
) -> np.ndarray:
    """uₜ + (a u² − b uₓ + g uₓₓ)ₓ = F, on a grid that is refined until it resolves the answer.

    The forcing gives F's lowest Fourier coefficients. This is by SciPy since exponax 0.1 drops the
    imaginary part of its ETDRK weights, which leaves it first-order where there is dispersion.
    """
    (a, b, g), times = coefficients, interval * np.arange(count)
    given = np.fft.rfft(u, norm="forward")[:21]

    def rate(t: float, v: np.ndarray) -> np.ndarray:
        k = 2 * np.pi / length * np.arange(len(v))
        turn = np.exp(1j * g * t * k**3)  # dispersion is too stiff to leave to the solver
        square = np.fft.irfft(v * turn, 3 * len(v) - 3, norm="forward") ** 2
        change = -1j * a * k * np.fft.rfft(square, norm="forward")[: len(v)]
        if forcing:
            change[:4] += forcing(t)
        return change / turn - b * k**2 * v

    for modes in (2**power for power in range(5, 14)):
        v = integrated(rate, np.pad(given, (0, modes + 1 - len(given))), times)
        if abs(v[:, -modes // 8 :]).max() < 1e-9 * modes * abs(v).max():
            break
    v *= np.exp(1j * g * np.outer(times, wavenumbers_of(2 * modes, length) ** 3))
    every = max(1, 4 * modes // len(u))
    return np.fft.irfft(v, every * len(u), norm="forward")[:, ::every]


@cache
def _compiled(build: Callable, substeps: int) -> Callable:
    import exponax as ex
    import jax

    @jax.jit  # the coefficients are arguments, so that an equation is compiled once
    def advance(u: Any, interval: float, settings: dict[str, float]) -> Any:
        step = build(dt=interval / substeps, **settings).step_fourier
        axes = tuple(range(1, u.ndim))
        spectrum = ex.repeat(step, substeps)(jax.numpy.fft.rfftn(u, axes=axes))
        return jax.numpy.fft.irfftn(spectrum, axes=axes)

    return advance


@cache
def _stepper(name: str, axes: int, points: int) -> Callable:
    import exponax as ex

    kind = getattr(ex.stepper, name, None) or getattr(ex.stepper.reaction, name)
    return partial(kind, axes, num_points=points, order=4)


def stepped(build: Callable, u: np.ndarray, substeps: int, **settings: Any) -> Solve:
    """By exponax in double precision, from a start whose first axis holds the channels."""
    import jax

    def solve(interval: float, count: int) -> np.ndarray:
        frames = [u]
        with jax.enable_x64(True):
            while len(frames) < count:
                frames.append(np.array(_compiled(build, substeps)(frames[-1], interval, settings)))
        return np.moveaxis(np.array(frames), 1, -1).squeeze()

    return solve


def by_exponax(name: str, u: np.ndarray, length: float = 2 * np.pi, **settings: float) -> Solve:
    build, substeps = _stepper(name, u.ndim, len(u)), 100 if u.ndim == 1 else 16
    return stepped(build, u[None], substeps, domain_extent=length, **settings)


def by_py_pde(rate: Callable, u: np.ndarray, walls: Any, interval: float, count: int) -> np.ndarray:
    """By py-pde on cells of the unit interval or square. The rate takes u, uₓ and Δu."""
    import pde

    grid = pde.CartesianGrid([(0, 1)] * u.ndim, u.shape)
    conditions, storage = grid.get_boundary_conditions(walls), pde.MemoryStorage()

    class Equation(pde.PDEBase):
        def evolution_rate(self, state: Any, t: float = 0) -> Any:
            slope, bend = state.gradient(conditions).data[0], state.laplace(conditions).data
            return pde.ScalarField(grid, rate(state.data, slope, bend))

    times = interval * np.arange(count)
    options = {"solver": "scipy", "backend": "numpy", "rtol": 1e-8, "atol": 1e-10}
    Equation().solve(pde.ScalarField(grid, u), times[-1], tracker=storage.tracker(times), **options)
    return np.array(storage.data)


def on_nodes(
    rate: Callable, u: np.ndarray, fixed: tuple[bool, bool], interval: float, count: int
) -> np.ndarray:
    """By SciPy on nodes that include the ends, of which every eighth is kept."""

    def change(t: float, u: np.ndarray) -> np.ndarray:
        wide, cells = np.concatenate([u[1:2], u, u[-2:-1]]), len(u) - 1
        found = rate(u, (wide[2:] - wide[:-2]) * cells / 2, np.diff(wide, 2) * cells**2)
        found[[0, -1]] *= np.logical_not(fixed)
        return found

    times = interval * np.arange(count)
    return integrated(change, u, times, method="LSODA", lband=1, uband=1)[:, ::8]
