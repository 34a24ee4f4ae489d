"""Advance equations by exponential time differencing (Cox and Matthews' ETDRK4 and ETDRK2).

The terms that are diagonal in the space's modes are integrated exactly, and the rest are evaluated
on the grid. Time is counted in frames. Equations with the same terms are advanced together: their
coefficients have the shape (equations, terms), and their states (equations, states, channels,
modes…).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from iclops.operators.equations.space import Line, Space
from iclops.operators.equations.terms import Term

TIME_FUNCTIONS = 5
Step = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(states, the time of each of an equation's states) → the states one frame later."""


@dataclass(frozen=True, eq=False)
class Stepper:
    space: Space
    terms: Sequence[Term]
    order: int = 4
    """With 2, products are also dealiased by the rule of two thirds."""
    band: float = np.inf
    """If an equation is ill posed, its modes with a greater |k|² grow no faster than the mean."""
    duration: float = 1.0
    """The time that a varying forcing takes to change."""
    forced: "Space | None" = None
    """The space by whose modes forcings are numbered, if it has other points than `space`."""

    def step(self, coefficients: np.ndarray, channels: int, substeps: int) -> Step:
        rate, h = Rate(self, coefficients, channels), 1 / substeps
        linear = rate.linear[:, None]
        ceiling = np.max(linear.real * (self.space.squares == 0), self.space.axes, keepdims=True)
        excess = np.maximum(linear.real - ceiling, 0)
        is_ill_posed = (excess * (self.space.fineness > 0.9)).any(self.space.axes, keepdims=True)
        linear = linear - is_ill_posed * (self.space.squares > self.band) * excess
        if rate.is_linear:
            return lambda state, time: np.exp(linear) * state
        whole, first, second, third = _phis(h * linear)
        half, reach = _phis(h / 2 * linear)[:2]
        reach, middle = h / 2 * reach, h * (2 * second - 4 * third)
        early, late = h * (first - 3 * second + 4 * third), h * (4 * third - second)

        def second_order(state: np.ndarray, now: np.ndarray) -> np.ndarray:
            guess = whole * state + h * first * (start := rate(state, now))
            return guess + h * second * (rate(guess, now + h) - start)

        def fourth_order(state: np.ndarray, now: np.ndarray) -> np.ndarray:
            damped, start = half * state, rate(state, now)
            a = damped + reach * start
            at_a = rate(a, now + h / 2)
            at_b = rate(damped + reach * at_a, now + h / 2)
            at_c = rate(half * a + reach * (2 * at_b - start), now + h)
            return whole * state + early * start + middle * (at_a + at_b) + late * at_c

        def step(state: np.ndarray, time: np.ndarray) -> np.ndarray:
            for now in time + h * np.arange(substeps)[:, None]:
                state = (fourth_order if self.order == 4 else second_order)(state, now)
            return state

        return step

    def growth(self, channels: int) -> np.ndarray:
        """How fast each term by itself amplifies each channel's modes, if it is diagonal."""
        return np.stack([rate.linear[0].real for rate in self._alone(channels)])

    def rates(self, state: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Each term by itself, at these states (states, channels, modes…)."""
        each = self._alone(state.shape[1])
        return np.stack([rate.linear * state + rate(state[None], time)[0] for rate in each])

    def _alone(self, channels: int) -> Iterator["Rate"]:
        return (Rate(replace(self, terms=[t]), np.ones((1, 1)), channels) for t in self.terms)


def time_functions(time: np.ndarray, duration: float) -> np.ndarray:
    """A constant, and the bounded Taylor basis of a Gaussian process with an RBF kernel."""
    powers, scaled = np.arange(TIME_FUNCTIONS)[:, None], time / duration
    roots = np.sqrt([[math.factorial(n)] for n in range(TIME_FUNCTIONS)])
    return np.where(powers, scaled**powers / roots * np.exp(-(scaled**2) / 2), 1)


class Rate:
    """`linear` is the diagonal part of some equations' rates, and a call gives the rest."""

    def __init__(self, stepper: Stepper, coefficients: np.ndarray, channels: int) -> None:
        space, count = stepper.space, len(coefficients)
        self.space, self.stepper = space, stepper
        shape, kind = (channels, *space.squares.shape), complex if space.periodic else float
        self.linear = np.zeros((count, *shape), kind)
        self.forcing: np.ndarray | None = None
        explicit = []
        for term, column in zip(stepper.terms, coefficients.T, strict=True):
            is_own = term.form == "product" and term.factors == (term.channel,)
            if not (term.derivative or space.wall_values is None):
                is_own = False  # growth acts on what the walls' values account for, too
            if not column.any():
                continue
            if term.form == "forcing":
                self._force(term, column, shape, kind)
            elif is_own and (symbol := _symbol(space.lines, term.derivative)) is not None:
                self.linear[:, term.channel] += np.multiply.outer(column, symbol)
            else:
                explicit.append((term, column))
        self.functions = list(dict.fromkeys((term.form, term.factors) for term, _ in explicit))
        self.sums = list(dict.fromkeys((term.channel, term.derivative) for term, _ in explicit))
        self.weights = np.zeros((count, len(self.sums), len(self.functions)))
        for term, column in explicit:
            place = self.sums.index((term.channel, term.derivative))
            self.weights[:, place, self.functions.index((term.form, term.factors))] += column
        self.is_linear = not explicit and self.forcing is None

    def _force(self, term: Term, column: np.ndarray, shape: tuple[int, ...], kind: type) -> None:
        if self.forcing is None:
            self.forcing = np.zeros((len(column), TIME_FUNCTIONS, *shape), kind)
        mode, is_imaginary, function = term.factors
        own = _forcing(self.stepper.forced or self.space, mode, is_imaginary)
        shaped = self.space.taken_from(own)
        self.forcing[:, function, term.channel] += np.multiply.outer(column, shaped)

    def __call__(self, state: np.ndarray, time: np.ndarray) -> np.ndarray:
        space, total = self.space, np.zeros(state.shape, self.linear.dtype)
        if self.functions:
            # exponax, whose data many benchmarks have, leaves out one mode more than the rule asks.
            if self.stepper.order == 2:
                state = state * (space.fineness <= 2 / 3 - 2 / min(space.shape))
            fields = _Fields(space, state)
            values = np.empty((len(state), len(self.functions), state.shape[1], *space.shape))
            for place, function in enumerate(self.functions):
                values[:, place] = fields.function(*function)
            sums = self.weights @ values.reshape(*values.shape[:2], -1)
            sums = sums.reshape(len(state), -1, *values.shape[2:])
            symbols = [_symbol(space.lines, derivative) for _, derivative in self.sums]
            for place, (_, derivative) in enumerate(self.sums):
                if symbols[place] is None:
                    sums[:, place] = space.slope(sums[:, place], space.axes["xy".index(derivative)])
            modes = space.modes(sums)
            for place, ((channel, _), symbol) in enumerate(zip(self.sums, symbols, strict=True)):
                total[:, :, channel] += modes[:, place] * (1 if symbol is None else symbol)
        if self.forcing is not None:
            flat = self.forcing.reshape(len(state), TIME_FUNCTIONS, -1)
            total += (time_functions(time, self.stepper.duration).T @ flat).reshape(state.shape)
        return total


class _Fields:
    """A state on the grid, with the derivatives and products that its terms ask for."""

    def __init__(self, space: Space, state: np.ndarray) -> None:
        self.space, self.state = space, state
        self.known: dict[tuple[int, ...], np.ndarray] = {}

    @cached_property
    def values(self) -> np.ndarray:
        return self.space.frames(self.state)

    @cached_property
    def slopes(self) -> list[np.ndarray]:
        return self._gradient(self.state, lambda: self.values)

    @cached_property
    def stream_slopes(self) -> list[np.ndarray]:
        """Of ψ, where −Δψ is the channel."""
        stream = self.space.stream_function(self.state)
        return self._gradient(stream, lambda: self.space.values(stream))

    def _gradient(self, modes: np.ndarray, values: Callable[[], np.ndarray]) -> list[np.ndarray]:
        """The `values` on the grid are needed only across walls."""
        space = self.space
        return [
            space.values(modes * _symbol(space.lines, name))
            if axis in space.periodic
            else space.slope(values(), axis)
            for name, axis in zip("xy", space.axes, strict=False)
        ]

    def product(self, factors: tuple[int, ...]) -> np.ndarray:
        if factors not in self.known:
            last = self.values[:, :, factors[-1]]
            self.known[factors] = self.product(factors[:-1]) * last if factors[1:] else last
        return self.known[factors]

    def function(self, form: str, factors: tuple[int, ...]) -> np.ndarray | float:
        if form == "product":
            return self.product(factors) if factors else 1.0
        slopes = [each[:, :, factors[-1]] for each in self.slopes]
        if form == "vortex":
            along_x, along_y = (each[:, :, factors[0]] for each in self.stream_slopes)
            return along_y * slopes[0] - along_x * slopes[1]
        if form.startswith("along"):
            return self.product(factors[:1]) * slopes["xy".index(form[-1])]
        squares = slopes[0] ** 2 + slopes[1] ** 2 if slopes[1:] else slopes[0] ** 2
        return squares if form == "slope" else squares.mean(self.space.axes, keepdims=True)


@lru_cache(256)
def _symbol(lines: tuple[Line, ...], derivative: str) -> np.ndarray | None:
    """What a derivative multiplies each mode by. None for a first derivative across walls."""
    space = Space(lines)
    symbol = (-sum(space.curvatures)) ** derivative.count("Δ")
    for name, k, bend, line in zip("xy", space.wavenumbers, space.curvatures, lines, strict=False):
        if (count := derivative.count(name)) % 2 and line.walls:
            return None
        # Nyquist's mode has no phase, and so no odd derivative.
        odd = 1j * k * (np.abs(k) * line.spacing < np.pi - 1e-9) if count % 2 else 1
        symbol = symbol * (-bend) ** (count // 2) * odd
    return symbol


def _forcing(space: Space, mode: int, is_imaginary: int) -> np.ndarray:
    unit = np.zeros(space.squares.shape, complex if space.periodic else float)
    unit.flat[mode] = (1, 1j if space.periodic else 0)[is_imaginary]
    return space.modes(space.values(unit))  # with its conjugate, where the modes hold both


def _phis(z: np.ndarray) -> tuple[np.ndarray, ...]:
    """eᶻ and the functions φ₁ to φ₃. Near 0, where their formulas cancel, they are series."""
    is_small = np.abs(z) < 0.3
    near, far, series = np.where(is_small, z, 0), np.where(is_small, 1, z), np.zeros_like(z)
    for n in range(12, 2, -1):
        series = series * near + 1 / math.factorial(n)
    whole = np.exp(z)
    first = (whole - 1) / far
    second = (first - 1) / far
    of_series = 0.5 + near * series
    return (
        whole,
        np.where(is_small, 1 + near * of_series, first),
        np.where(is_small, of_series, second),
        np.where(is_small, series, (second - 0.5) / far),
    )
