"""Fit a scalar conservation law in 1-D with any flux, through the solver that captures shocks.

The coefficients are those of the speed f′ in quadratic B-splines, the scheme's damping α, and a
viscosity. The speed continues in a straight line beyond the values that the prompt has.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.interpolate import BSpline

from iclops.operators.equations.space import Space
from iclops.operators.equations.stepper import Step
from iclops.operators.equations.weno import REACH, advance
from iclops.operators.forecasting.form import Form, Runner
from iclops.operators.forecasting.prompt import Prompt
from iclops.operators.forecasting.selection import Posterior, posterior, triangle

_PIECES, _SEEN = 64, 20
"""The pieces of a flux's table, and the middle ones that the prompt's values are spread over."""
_SPLINES = _SEEN + 2
_COURANT = 0.5
_MOST_SUBSTEPS = 4000
_BENDS = 3.0 ** np.arange(-6, 1)  # deviations of the speed's second differences, to choose from


@cache
def _tables() -> np.ndarray:
    """The table of the flux of each spline."""
    width, outside = 2 * REACH / _PIECES, (_PIECES - _SEEN) // 2
    beyond = np.arange(1, outside + 1)[:, None]
    own = np.eye(_SPLINES)
    below, above = own[0] + beyond * (own[0] - own[1]), own[-1] + beyond * (own[-1] - own[-2])
    knots = -REACH + width * np.arange(-2, _PIECES + 3)
    flux = BSpline(knots, np.vstack([below[::-1], own, above]), 2).antiderivative()
    middles = knots[2:-3] + width / 2
    parts = [flux(middles, n) / math.factorial(n) for n in (3, 2, 1)]
    return np.stack([*parts, flux(middles) - flux(0.0)], axis=-1).swapaxes(0, 1)


class Shocks(Form):
    nudge = 2e-3  # the solver works in float32
    needs_whole_grid = True

    def __init__(self, prompt: Prompt) -> None:
        self.prompt, (line,) = prompt, prompt.space.lines
        states = prompt.signal * np.concatenate([prompt.inputs, prompt.outputs])
        frames = prompt.space.frames(states)
        self.range = frames.min(), frames.max()
        self.middle = sum(self.range) / 2
        self.stretch = 2 * REACH * _SEEN / _PIECES / np.ptp(frames)
        slopes = np.sqrt(np.square(np.diff(frames) * line.cells).mean())
        self.drift = prompt.drift[0] / line.length
        self.unit = max(prompt.change[0] / slopes, abs(self.drift))
        """A usual speed, in lengths of the grid for each frame."""
        self.cells = line.cells

    def speeds(self, coefficients: np.ndarray, values: np.ndarray) -> np.ndarray:
        table = np.tensordot(coefficients[:_SPLINES], _tables(), 1)
        middles = (np.arange(_PIECES) + 0.5) * 2 * REACH / _PIECES - REACH
        return self.unit * np.interp(self.stretch * (values - self.middle), middles, table[:, 2])

    def viscosity(self, coefficients: np.ndarray) -> float:
        return max(coefficients[-1], 0) * self.unit / self.cells

    def _substeps(self, coefficients: np.ndarray, cells: int, speed: float) -> int:
        rate = max(speed, abs(coefficients[-2]) * self.unit) + self.viscosity(coefficients) * cells
        return math.ceil(min(rate * cells / _COURANT, _MOST_SUBSTEPS))

    def substeps(self, coefficients: np.ndarray, tolerance: float, before: int) -> tuple[int, int]:
        fastest = self.unit * np.abs(coefficients[:_SPLINES]).max()
        count = max(2, self._substeps(coefficients, self.cells, fastest))
        return -(-2 * count // 3), count

    def step(self, coefficients: np.ndarray, substeps: int, space: Space | None = None) -> Step:
        space = space or self.prompt.space
        tables = self.unit * np.tensordot(coefficients[:, :_SPLINES], _tables(), 1)

        def step(states: np.ndarray, time: np.ndarray) -> np.ndarray:
            values = self.stretch * (space.frames(states)[:, :, 0] - self.middle)
            values = values.astype(np.float32)
            for rows, table, own in zip(values, tables, coefficients, strict=True):
                damping = min(abs(own[-2]) * self.unit, substeps / space.shape[0])
                ends = self.viscosity(own), bool(space.periodic)
                rows[:] = advance(rows, table, damping, 1, 1 / substeps, *ends)
            return space.state(values[:, :, None].astype(np.float64) / self.stretch + self.middle)

        return step

    def cost(self, coefficients: np.ndarray, substeps: int, values: int) -> float:
        return 0.05 * substeps * values + 500 * len(coefficients) + 2500

    def solve(
        self, matrix: np.ndarray, values: np.ndarray, now: np.ndarray, columns: np.ndarray
    ) -> Posterior:
        """The speed is as smooth as the evidence has it. A viscosity must earn its place."""
        bends = np.diff(np.eye(_SPLINES, _SPLINES + 2), 2, axis=0)[:, columns]
        mean = np.where(columns == _SPLINES, 1.2 * np.abs(now[columns < _SPLINES]).max(), 0)
        vague = np.diag(np.where(columns == _SPLINES, 1, 0.03))

        def best(used: np.ndarray) -> Posterior:
            roots = (triangle(np.vstack([bends / each, vague])[:, used]) for each in _BENDS)
            found = (posterior(matrix[:, used], values, root, mean[used]) for root in roots)
            chosen = max(found, key=lambda each: each.evidence)
            whole = np.eye(len(columns))[:, used]
            return Posterior(whole @ chosen.mean, whole @ chosen.root, chosen.evidence)

        found = best(columns <= _SPLINES)
        if columns[-1] > _SPLINES and (viscous := best(columns >= 0)).mean[-1] > 0:
            found = max(found, viscous, key=lambda each: each.evidence)
        # Less damping than this would let the scheme ring.
        least = 0.5 * np.abs(found.mean[columns < _SPLINES][1:-1]).max(initial=0)
        found.mean[columns == _SPLINES] = np.maximum(found.mean[columns == _SPLINES], least)
        return found

    def starts(self) -> Iterator[np.ndarray]:
        """By the trapezoid rule on the longest waves, and as Burgers' equation about the drift."""
        prompt, space, (line,) = self.prompt, self.prompt.space, self.prompt.space.lines
        drift, columns = self.drift / self.unit, np.arange(_SPLINES + 1)
        found = [drift + slope * np.linspace(-1, 1, _SPLINES) for slope in (-1.5, -0.5, 0.5, 1.5)]
        # A short step of the solver without damping gives each spline's rate.
        short = 1e-2 / (self.unit * self.cells)
        probe = self.step(short * np.eye(_SPLINES + 1, _SPLINES + 2), 1)
        for speed in {0.0, drift}:
            before, after = prompt.moving_with(np.array([speed * self.unit * line.length]))
            ends = (np.broadcast_to(each, (len(columns), *each.shape)) for each in (before, after))
            rates = sum(probe(each, prompt.clock) - each for each in ends) / (2 * short)
            for waves in (1.5, 4):
                weights = np.exp(-space.squares * (line.length / (2 * np.pi * waves)) ** 2)
                matrix = space.values(weights * rates).reshape(len(columns), -1).T
                moving = np.append(np.full(_SPLINES, speed), 0)
                values = space.values(weights * (after - before)).ravel() + matrix @ moving
                least = 1e-3 * space.power(weights * (after - before)).mean(axis=0).max()
                found.append(self.solved(matrix, values, moving, columns, least)[0].mean[:-1])
        for speeds in found:
            yield np.append(speeds + 1e-9, [1.2 * np.abs(speeds).max() + 1e-9, 0])

    def runner(self, coefficients: np.ndarray, grid: Space, tolerance: float) -> Runner:
        def run(states: np.ndarray, space: Space, time: float) -> tuple[np.ndarray, Space]:
            values = grid.frames(states := grid.taken_from(states))[:1]
            fastest = np.abs(self.speeds(coefficients[0], values)).max()
            # A new start may be faster than the prompt was, and then needs more damping.
            own = coefficients.copy()
            own[:, -2] = np.maximum(own[:, -2], 0.5 * fastest / self.unit)
            count = max(2, self._substeps(own[0], grid.shape[0], fastest))
            return self.step(own, count, grid)(states, np.array([time])), grid

        return run
