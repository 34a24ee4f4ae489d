"""Random evolution equations and their trajectories. A **process** is a few terms."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np

from iclops.core.errors import IclopsError
from iclops.operators.equations.space import Space
from iclops.operators.equations.stepper import Stepper
from iclops.operators.equations.terms import Term

Equation = dict[Term, float]
Processes = Mapping[str, tuple[float, float, float]]
"""For each process: its chance, and its least and greatest size."""

_SUBSTEPS, _WARM_UP = 10, 3
_BLOCK = 2**14  # values of the equations that are solved together
_TOLERANCE = 1e-4


class _Draw:
    """What a process may use: its size, random signs, its channel `u`, and a partner `v`."""

    def __init__(self, rng: np.random.Generator, size: float, u: int, v: int, axes: str) -> None:
        self.rng, self.size, self.u, self.v, self.axes = rng, size, u, v, axes

    def signed(self, chance: float = 1) -> float:
        return self.size * self.rng.choice([-1, 1]) * (self.rng.random() < chance)


def _reaction(d: _Draw) -> Equation:
    growth = {Term("", (d.u,)): d.signed(0.8), Term("", (d.u, d.v)): d.signed(0.5)}
    return {Term("", (d.v,)): d.signed(0.8)} | growth | {Term("", (d.u,) * 3): -abs(d.signed(0.6))}


def _fourth_order(d: _Draw) -> Equation:
    """Half of the time, the long waves are unstable, as in Kuramoto and Sivashinsky's equation."""
    unstable = d.rng.uniform(2, 8) ** 2 * abs(d.signed(0.5))
    return {Term("ΔΔ", (d.u,)): -d.size, Term("Δ", (d.u,)): -unstable}


def _flux(d: _Draw) -> Equation:
    squares = {Term(axis, (d.u, d.v)): d.signed() / 2 for axis in d.axes}
    return squares | {Term(axis, (d.u,) * 3): d.signed(0.25) / 3 for axis in d.axes}


def _forcing(d: _Draw) -> Equation:
    modes, functions = d.rng.integers(1, 5, 2), range(3 if d.rng.random() < 0.4 else 1)
    parts = product(map(int, modes), (0, 1), functions)
    return {Term("", each, "forcing"): d.size * d.rng.normal() / 3 for each in parts}


PROCESSES: dict[str, Callable[[_Draw], Equation]] = {
    "advection": lambda d: {Term(axis, (d.u,)): d.signed() for axis in d.axes},
    "flux": _flux,
    "diffusion": lambda d: {Term("Δ", (d.u,)): d.size},
    "nonlinear_diffusion": lambda d: {Term("Δ", (d.u,) * 3): d.size},
    "dispersion": lambda d: {Term("xxx", (d.u,)): d.signed()},
    "fourth_order": _fourth_order,
    "reaction": _reaction,
    "gradient": lambda d: {Term("", (d.u,), "slope"): d.signed()},
    "forcing": _forcing,
    "vorticity": lambda d: {Term("", (0, d.u), "vortex"): -d.size},
    # The last channel is a steady field that the frames do not show.
    "varying_speed": lambda d: {Term("", (-1, d.u), "along x"): d.size},
    "varying_growth": lambda d: {Term("", (d.u, -1)): d.size},
}


def trajectories(
    rng: np.random.Generator,
    space: Space,
    shape: tuple[int, int, int, int],
    processes: Processes,
    change: tuple[float, float],
) -> np.ndarray:
    """`shape` is (equations, starts, frames, channels), and the grid's axes follow.

    A draw is passed over if it blows up, fades away or has detail that the grid does not resolve.
    """
    count, channels = shape[0], shape[-1]
    fine = space.with_cells([3 * line.cells // 2 for line in space.lines])
    block = max(2, min(2 * count, _BLOCK // int(np.prod(space.shape))))
    found, drawn = list[np.ndarray](), 0
    while len(found) < count:
        if (drawn := drawn + block) > 100 + 50 * len(found) + block:
            raise IclopsError(
                "nearly all of these equations blow up, fade away or form finer detail than the "
                "grid holds; add diffusion to the terms, raise points, or lower change"
            )
        equations = [_equation(rng, processes, channels, len(space.lines)) for _ in range(block)]
        with np.errstate(all="ignore"):
            states, is_good = _solved(rng, fine, equations, shape[1:], change)
        found += list(space.sampled(states[is_good], fine).astype(np.float32))
    return np.stack(found[:count])


def _equation(rng: np.random.Generator, processes: Processes, channels: int, axes: int) -> Equation:
    equation: Equation = {}
    while not any(equation.values()):
        for name, (chance, low, high) in processes.items():
            for u in range(channels) if rng.random() < chance else ():
                size = float(np.exp(rng.uniform(np.log(low), np.log(high))))
                draw = _Draw(rng, size, u, (u + 1) % channels, "xy"[:axes])
                for term, value in PROCESSES[name](draw).items():
                    term = term._replace(channel=u)
                    equation[term] = equation.get(term, 0) + value
    return equation


def _solved(
    rng: np.random.Generator,
    space: Space,
    equations: Sequence[Equation],
    shape: tuple[int, int, int],
    change: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray]:
    """The states (equations, starts, frames, channels, modes…), and which equations to keep."""
    starts, length, channels = shape
    terms, count = list(dict.fromkeys(term for each in equations for term in each)), len(equations)
    coefficients = np.array([[each.get(term, 0.0) for term in terms] for each in equations])
    held = channels + any(-1 in term.factors for term in terms)
    stepper, each = Stepper(space, terms, duration=20), (count, 1, *[1] * (1 + len(space.lines)))

    def size(state: np.ndarray) -> np.ndarray:
        return np.linalg.norm(state[:, :, :channels].reshape(count, -1), axis=1)

    state = space.modes(rng.standard_normal((count, starts, held, *space.shape)))
    state *= np.exp(-space.squares / rng.uniform(1.5, 5, each) ** 2)
    state /= np.abs(space.values(state)).max(space.axes, keepdims=True)
    state[:, :, channels:] = state[:, :1, channels:]  # a hidden field is the equation's own
    varying, now = space.squares > 0, np.zeros(starts)
    # Time is scaled so that the first frames differ by the wanted share of their spread.
    rate = (stepper.step(1e-6 * coefficients, held, 1)(state, now) - state) / 1e-6
    wanted = np.exp(rng.uniform(np.log(change[0]), np.log(change[1]), count))
    coefficients *= (wanted * size(state * varying) / size(rate))[:, None]

    step, states = stepper.step(coefficients, held, _SUBSTEPS), [state]
    for time in range(_WARM_UP + length - 1):
        states.append(step(states[-1], now + time))
    again = stepper.step(coefficients, held, 2 * _SUBSTEPS)(states[-2], now + len(states) - 2)
    spreads = np.array([size(state * varying) for state in states])
    tails = np.array([size(state * (space.fineness > 0.6)) for state in states])
    is_good = (
        (size(again - states[-1]) < _TOLERANCE * spreads[-1])
        & (tails < 10 * _TOLERANCE * spreads).all(axis=0)
        & (np.abs(np.log(spreads / spreads[0])) < np.log(10)).all(axis=0)
    )
    return np.stack(states[_WARM_UP:], axis=2)[:, :, :, :channels], is_good
