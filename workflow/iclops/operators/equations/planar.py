"""Two equations on a periodic square: forced flow in its vorticity, and Gray-Scott."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product

import numpy as np

from iclops.core.errors import IclopsError
from iclops.operators.equations.space import Line, Space
from iclops.operators.equations.stepper import Stepper
from iclops.operators.equations.terms import Term

Equation = dict[Term, np.ndarray | float]
"""Each term's coefficient, or one for each of several equations."""

DRAG = 0.1
DIFFUSIVITIES = 2e-5, 1e-5
_FORCED = 3  # the greatest wavenumber of a forcing. The least is 2
_WARM_UP = 2  # frames
_BLOCK = 2**15  # values of the equations that are solved together


def spaces(points: int, length: float) -> tuple[Space, Space]:
    """The grid of the frames, and the finer one that the equation is solved on."""
    space = Space((Line(points, length),) * 2)
    return space, space.with_cells([max(48, 3 * points // 2)] * 2)


def smooth_noise(rng: np.random.Generator, fine: Space, shape: tuple[int, ...]) -> np.ndarray:
    """The modes of fields with a mean of 0 and a mean square of 1, and some three waves a side.

    They are drawn on one fixed grid, so that every number of points gets the same fields.
    """
    drawn = fine.with_cells([32, 32])
    squares = drawn.squares * (fine.lines[0].length / (2 * np.pi)) ** 2
    modes = drawn.modes(rng.standard_normal((*shape, *drawn.shape)))
    modes *= np.exp(-squares / 16) * (squares > 0)
    return fine.taken_from(modes / drawn.values(modes).std(drawn.axes, keepdims=True))


def flow(
    rng: np.random.Generator, fine: Space, viscosity: np.ndarray, forcing: np.ndarray, tracer: bool
) -> tuple[Equation, np.ndarray]:
    """ωₜ + u·∇ω = νΔω − DRAG·ω + f, and the modes of each f, whose root mean square is given."""
    waves = [
        (kx % fine.shape[0], ky)
        for kx, ky in product(range(-_FORCED, _FORCED + 1), range(_FORCED + 1))
        if 4 <= kx**2 + ky**2 <= _FORCED**2 and (ky or kx > 0)
    ]
    numbers = np.ravel_multi_index(np.transpose(waves), fine.squares.shape).tolist()
    terms = [Term("", (number, part, 0), "forcing") for number, part in product(numbers, (0, 1))]
    shapes = Stepper(fine, terms).rates(np.zeros((1, 1, *fine.squares.shape)), np.zeros(1))[:, 0]
    weights = rng.standard_normal((len(viscosity), len(terms)))
    sizes = fine.values(np.tensordot(weights, shapes, 1)).std(axis=(1, 2, 3))
    weights *= (forcing / sizes)[:, None]
    equation: Equation = {Term("", (0,)): -DRAG} | dict(zip(terms, weights.T, strict=True))
    for channel in range(1 + tracer):
        equation[Term("Δ", (channel,), channel=channel)] = viscosity
        equation[Term("", (0, channel), "vortex", channel)] = -1.0
    return equation, np.tensordot(weights, shapes, 1)


def flow_rate(fine: Space, state: np.ndarray) -> float:
    """In one step, the flow must carry nothing further than about one point."""
    stream = fine.stream_function(state[:, :, 0])
    speeds = sum(np.abs(fine.values(1j * k * stream)) for k in fine.wavenumbers)
    return (np.max(speeds) + 0.2) / fine.lines[0].spacing / 1.2


def gray_scott(feed: np.ndarray, kill: np.ndarray) -> Equation:
    """uₜ = D₁Δu − uv² + F(1 − u), and vₜ = D₂Δv + uv² − (F + k)v."""
    return {
        Term("Δ", (0,)): DIFFUSIVITIES[0],
        Term("", (0, 1, 1)): -1.0,
        Term("", ()): feed,
        Term("", (0,)): -feed,
        Term("Δ", (1,), channel=1): DIFFUSIVITIES[1],
        Term("", (0, 1, 1), channel=1): 1.0,
        Term("", (1,), channel=1): -feed - kill,
    }


def solved(
    space: Space,
    fine: Space,
    equation: Equation,
    state: np.ndarray,
    length: int,
    interval: float,
    rate: Callable[[np.ndarray], float],
) -> np.ndarray:
    """From modes (equations, starts, channels, …), frames (trajectories, length, x, y, channels).

    `rate` gives the number of steps in a unit of time that some states need.
    """
    count, starts, channels = state.shape[:3]
    coefficients = interval * np.stack([np.broadcast_to(c, count) for c in equation.values()], 1)
    stepper = Stepper(fine, list(equation))
    frames = np.empty((count, starts, length, channels, *space.shape), np.float32)
    size = max(1, _BLOCK // int(np.prod(fine.shape)))
    for block in (slice(first, first + size) for first in range(0, count, size)):
        step, now = cache(partial(stepper.step, coefficients[block], channels)), state[block]
        for frame in range(-_WARM_UP, length):
            with np.errstate(all="ignore"):
                now = step(int(np.ceil(interval * rate(now))))(now, np.zeros(starts))
            if not np.abs(now).max() < 1e4:
                raise IclopsError("the solver blew up; choose milder parameters, or more points")
            frames[block, :, max(frame, 0)] = space.sampled(now, fine)
    return np.moveaxis(frames, 3, -1).reshape(-1, length, *space.shape, channels)
