"""The seven problems behind types 1 to 14 of Yang, Liu, Meng and Osher's suite.

A problem has a **condition**, such as a control or a coefficient, and a quantity of interest
(**QoI**), the solution. The odd types map the condition to the QoI, and the even types map it back.
Both are given at the 50 points 0, 0.02, …, 0.98, for `count` tasks of `pairs` pairs.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from iclops.operators.equations.processes import draw_process

POINTS, _FEWEST = 50, 41
STEP = 0.02
TIMES = STEP * np.arange(POINTS)
FINE = np.linspace(0, 1, 101)
"""The boundary value problems are solved on these points, of which every other one is kept."""

Drawn = tuple[np.ndarray, np.ndarray]


def types_pairs(rng: np.random.Generator, number: int, count: int, pairs: int) -> Drawn:
    """Inputs with two channels, and outputs. The second channel is u(0) in types 1, 3 and 5."""
    inputs, outputs = _as_solved(rng, number, count, pairs)
    kept = slice(None, -1, 2) if outputs.shape[2] > POINTS else slice(None)
    return inputs[:, :, kept], outputs[:, :, kept]


def scattered_pairs(
    rng: np.random.Generator, number: int, count: int, pairs: int
) -> tuple[np.ndarray, ...]:
    """Each pair at 41 to 50 of the points that it was solved on, with their coordinates and mask.

    A pair has 50 entries, of which the last are masked and 0.
    """
    inputs, outputs = _as_solved(rng, number, count, pairs)
    places = FINE[:-1] if outputs.shape[2] > POINTS else TIMES
    chosen = rng.random((count, pairs, len(places))).argsort(axis=2)[..., :POINTS]
    mask = np.arange(POINTS) >= rng.integers(_FEWEST, POINTS + 1, (count, pairs, 1))
    inputs = np.take_along_axis(inputs, chosen[..., None], 2) * ~mask[..., None]
    return inputs, np.take_along_axis(outputs, chosen, 2) * ~mask, places[chosen, None], mask


def _as_solved(rng: np.random.Generator, number: int, count: int, pairs: int) -> Drawn:
    condition, qoi = _PROBLEMS[(number - 1) // 2](rng, count, pairs)
    inputs, outputs = (condition, qoi) if number % 2 else (qoi, condition)
    start = qoi[..., :1] if number in (1, 3, 5) else 0.0
    return np.stack(np.broadcast_arrays(inputs, start), axis=-1), outputs


def integrate(
    rate: Callable[[np.ndarray, np.ndarray], np.ndarray], control: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Euler's method for u′ = rate(u, c), along the last axis."""
    states = [start]
    for index in range(POINTS - 1):
        states.append(states[-1] + STEP * rate(states[-1], control[..., index, None]))
    return np.concatenate(states, axis=-1)


def solve_between_ends(
    reaction: np.ndarray, source: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """u″ = reaction · u + source by central differences on [0, 1], along the last axis."""
    reaction, source = (
        np.moveaxis(array, -1, 0) / (array.shape[-1] - 1) ** 2
        for array in np.broadcast_arrays(reaction, source)
    )
    # Elimination leaves u[i] = factor[i] · u[i + 1] + offset[i], for all the problems at once.
    factor, offset = np.zeros_like(source), np.zeros_like(source)
    offset[0], offset[-1] = left[..., 0], right[..., 0]
    for i in range(1, len(source) - 1):
        factor[i] = 1 / (2 + reaction[i] - factor[i - 1])
        offset[i] = (offset[i - 1] - source[i]) * factor[i]
    for i in reversed(range(1, len(source) - 1)):
        offset[i] += factor[i] * offset[i + 1]
    return np.moveaxis(offset, 0, -1)


def _process(rng: np.random.Generator, places: np.ndarray, count: int, pairs: int) -> np.ndarray:
    """A Gaussian process with an RBF kernel of length 0.5."""
    return draw_process(rng, np.exp(-2 * (places[:, None] - places) ** 2), count, pairs)


def _scalars(rng: np.random.Generator, count: int, *ranges: tuple[float, float]) -> np.ndarray:
    """For each range, one number a task, shaped to broadcast over its pairs and points."""
    return np.stack([rng.uniform(low, high, (count, 1, 1)) for low, high in ranges])


def _controlled(
    rate: Callable[..., np.ndarray], rng: np.random.Generator, count: int, pairs: int
) -> Drawn:
    gain, drift, growth = _scalars(rng, count, (0.5, 1.5), (-1, 1), (-1, 1))
    control, start = _process(rng, TIMES, count, pairs), rng.uniform(-1, 1, (count, pairs, 1))
    return control, integrate(partial(rate, gain, drift, growth), control, start)


def _oscillator(rng: np.random.Generator, count: int, pairs: int) -> Drawn:
    (decay,) = _scalars(rng, count, (0, 2))
    ranges = (0.5, 1.5), (0.1, 0.2), (0, 2 * np.pi)
    amplitude, period, phase = (rng.uniform(a, b, (count, pairs, 1)) for a, b in ranges)
    times = np.arange(2 * POINTS) / (2 * POINTS)
    wave = amplitude * np.sin(2 * np.pi * times / period + phase) * np.exp(-decay * times)
    return wave[..., :POINTS], wave[..., POINTS:]


def _poisson(rng: np.random.Generator, count: int, pairs: int) -> Drawn:
    left, right = _scalars(rng, count, (-1, 1), (-1, 1))
    source = 2 * _process(rng, FINE, count, pairs)
    return source, solve_between_ends(np.zeros(1), source, left, right)


def _linear_reaction(rng: np.random.Generator, count: int, pairs: int) -> Drawn:
    left, right, a, c = _scalars(rng, count, (-1, 1), (-1, 1), (0.5, 1.5), (-2, 2))
    k = np.logaddexp(0, _process(rng, FINE, count, pairs))
    return k, solve_between_ends(k / (0.05 * a), -c / (0.05 * a), left, right)


def _cubic_reaction(rng: np.random.Generator, count: int, pairs: int) -> Drawn:
    left, right, a, k = _scalars(rng, count, (-1, 1), (-1, 1), (0.5, 1.5), (0.5, 1.5))
    # One more point beyond each end gives u″ at the ends too.
    places = np.linspace(-0.01, 1.01, len(FINE) + 2)
    u = _process(rng, places, count, pairs)
    u += (left - u[..., 1, None]) * (1 - places) + (right - u[..., -2, None]) * places
    u_xx, u = np.diff(u, 2) / 0.01**2, u[..., 1:-1]
    return -0.1 * a * u_xx + k * u**3, u


_PROBLEMS: list[Callable[[np.random.Generator, int, int], Drawn]] = [
    partial(_controlled, lambda gain, drift, growth, u, c: gain * c + drift),
    partial(_controlled, lambda gain, drift, growth, u, c: gain * c * u + drift),
    partial(_controlled, lambda gain, drift, growth, u, c: growth * u + gain * c + drift),
    _oscillator,
    _poisson,
    _linear_reaction,
    _cubic_reaction,
]
