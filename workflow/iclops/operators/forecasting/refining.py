"""Advance fitted equations, with more points and shorter steps whenever the first one needs them.

A front that the finest grid cannot hold is a shock, which a viscosity spreads over a few cells.
"""

from dataclasses import dataclass, replace

import numpy as np

from iclops.operators.equations.space import Space
from iclops.operators.equations.stepper import Stepper
from iclops.operators.equations.terms import Term

_MOST_SUBSTEPS = 512
_RINGING = 3e-3  # the size of the finest third of the modes, in units of the frames' spread


@dataclass
class Refining:
    stepper: Stepper
    coefficients: np.ndarray
    grid: Space
    """The user's."""
    tolerance: float
    substeps: int = 1
    is_shocked: bool = False
    rough: float | None = None
    """The first state's own tail. The equation was fitted to such frames, on such a grid."""

    def __call__(self, states: np.ndarray, space: Space, time: float) -> tuple[np.ndarray, Space]:
        stepper, now = replace(self.stepper, space=space), np.array([time])

        def advanced(rows: slice, substeps: int) -> np.ndarray:
            step = stepper.step(self.coefficients[rows], states.shape[2], substeps)
            return step(states[rows], now)

        if stepper.order == 2:  # the very scheme that made the frames
            return advanced(slice(None), 1), space
        tolerance = max(self.tolerance, 1e-3 * self.is_shocked)
        count, error = max(1, self.substeps // 2), np.inf
        reached = advanced(slice(1), count)
        while not error < 8 * tolerance and count < _MOST_SUBSTEPS:
            finer = advanced(slice(1), count := 2 * count)
            error, reached = space.size(finer - reached), finer
        self.substeps = count // 2 if error < tolerance / 8 else count
        is_fine = space.fineness > 2 / 3
        before, tail = space.size(states[0] * is_fine), space.size(reached[0] * is_fine)
        self.rough = before if self.rough is None else self.rough
        tail *= tail > 1.2 * self.rough
        # Walls keep a tail that more points hardly shorten, and their fit allows for its own grid.
        is_resolved = tail < (_RINGING if space.has_walls else 10 * tolerance)
        if not is_resolved and (wider := self._doubled(space)).shape != space.shape:
            return self(wider.taken_from(states), wider, time)
        if not (tail < _RINGING or self.is_shocked):
            self._add_viscosity(stepper, states[0])
            return self(states, space, time)
        return np.concatenate([reached, advanced(slice(1, None), count)]), space

    def _doubled(self, space: Space) -> Space:
        cells, is_line = [], len(space.lines) == 1
        for line, given in zip(space.lines, self.grid.lines, strict=True):
            most = np.clip(4 * given.cells, 512, 2048) if is_line else min(2 * given.cells, 128)
            cells.append(line.cells * (2 if 1.5 * line.cells <= max(most, given.cells) else 1))
        return space.with_cells(cells)

    def _add_viscosity(self, stepper: Stepper, state: np.ndarray) -> None:
        """Enough for a cell's Péclet number to be 3. The other equations get more or less."""
        space, channels = stepper.space, state.shape[1]
        carrying = self.coefficients[0] * [term.carries for term in stepper.terms]
        # The fastest wave speed is how quickly a small, short ripple is moved on.
        ripple = space.modes(1e-6 * np.cos(np.pi / 2 * np.indices(space.shape).sum(axis=0)))
        before, after = (stepper.rates(each, np.zeros(1)) for each in (state, state + ripple))
        moved = np.abs(space.values(np.tensordot(carrying, after - before, 1))).max()
        speed = np.nan_to_num(moved / (1e-6 * np.pi / 2) * space.lines[0].spacing)
        shares = np.resize([1, 2, 0.7], len(self.coefficients))[:, None].repeat(channels, axis=1)
        terms = [*stepper.terms, *(Term("Δ", (own,), channel=own) for own in range(channels))]
        viscosities = speed * space.lines[0].spacing / 3 * shares
        self.stepper, self.is_shocked = replace(stepper, terms=terms), True
        self.coefficients = np.hstack([self.coefficients, viscosities])
