"""Fit a sparse sum of the library's terms, for frames that the grid resolves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from iclops.operators.equations.space import Space
from iclops.operators.equations.stepper import TIME_FUNCTIONS, Step, Stepper
from iclops.operators.equations.terms import Term, library
from iclops.operators.forecasting.form import Form, Runner
from iclops.operators.forecasting.prior import Prior
from iclops.operators.forecasting.prompt import Prompt
from iclops.operators.forecasting.refining import Refining
from iclops.operators.forecasting.selection import Posterior, Selection

_MOST_SUBSTEPS = 128
_VARYING = 0.5, 0.0, 0.8  # the prior of a varying forcing, which is a Gaussian process in time
_ILL_POSED = -8.0  # the log-odds of an equation that amplifies the shortest waves


class Smooth(Form):
    nudge = 1e-6

    def __init__(
        self, prompt: Prompt, prior: Prior, forcings: Sequence[Term] = (), order: int = 4
    ) -> None:
        self.prompt, self.prior, self.needs_whole_grid = prompt, prior, order == 2
        space, channels = prompt.space, len(prompt.change)
        self.terms = terms = [*library(space, channels), *forcings]
        self.stepper = Stepper(space, terms, order, prompt.band, 2 * prompt.clock.max() + 4, space)
        # The functions of time shrink by design, so a forcing is measured as if it were steady.
        steady = [t._replace(factors=(*t.factors[:2], 0)) if t in forcings else t for t in terms]
        last = prompt.part(slice(-2, None))
        rates = replace(self.stepper, terms=steady).rates(prompt.signal * last.outputs, last.clock)
        sizes = np.array([space.size(each) for each in rates]) * np.sqrt(channels)
        changes = prompt.change[[term.channel for term in terms]]
        self.units = changes / np.where(sizes > 1e-9, sizes, np.inf)
        """The coefficient of each term, if its size is 1."""

        # A steady forcing is chosen mode by mode. If a varying one were, a wave in it could be
        # traded for a speed in the equation.
        varying = {(term.channel, term.factors[0]) for term in forcings if term.factors[2]}
        keys = [(term.channel, term.factors[0]) if term in forcings else term for term in terms]
        self.varies = np.array([key in varying for key in keys])
        # That of differences across walls, or else of the functions of time.
        self.accuracy = 1e-3 if space.has_walls else 1e-4 * self.varies.any()
        self.groups = np.where(self.varies, -1, [keys.index(key) for key in keys])
        self.belief = prior.of(terms)
        self.belief[:, self.varies] = np.array(_VARYING)[:, None]
        self.belief[0, self.units == 0] = 1e-9
        growth = self.stepper.growth(channels).reshape(len(terms), channels, -1)
        self._growth = growth[:, :, space.squares.argmax()].T * self.units

    def step(self, coefficients: np.ndarray, substeps: int) -> Step:
        return self.stepper.step(coefficients * self.units, len(self.prompt.change), substeps)

    def solve(
        self, matrix: np.ndarray, values: np.ndarray, now: np.ndarray, columns: np.ndarray
    ) -> Posterior:
        growth = self._growth[:, columns]

        def odds(coefficients: np.ndarray) -> float:
            return _ILL_POSED * (growth @ coefficients > 0).any()

        # A size far from the expected one widens its slab, as a heavy tail would.
        belief = self.belief[:, columns]
        belief[2] = np.maximum(belief[2], np.abs(now - belief[1]) * (now != 0))
        return Selection(matrix, values, belief, self.groups[columns], odds).likeliest(now)

    def substeps(self, coefficients: np.ndarray, tolerance: float, before: int) -> tuple[int, int]:
        if self.stepper.order == 2:
            return 1, 1
        prompt, ends, rough = self.prompt, [0, -1], _MOST_SUBSTEPS
        states, clock = (prompt.signal * prompt.inputs[ends])[None], prompt.clock[ends]
        count = max(1, before // 4)
        reached = self.step(coefficients[None], count)(states, clock)
        while count < _MOST_SUBSTEPS:
            finer = self.step(coefficients[None], 2 * count)(states, clock)
            if (error := prompt.space.size(finer - reached)) < 0.003 * prompt.change.max():
                rough = min(rough, count)
            if error < 8 * tolerance and rough <= count:
                return rough, count if error < tolerance else 2 * count
            count, reached = 2 * count, finer
        return rough, count

    def cost(self, coefficients: np.ndarray, substeps: int, values: int) -> float:
        used = (self.terms[place] for place in np.flatnonzero(coefficients.any(axis=0)))
        transforms = len({(term.derivative, term.form) for term in used if term.factors[1:]})
        return substeps * (0.3 + 0.2 * min(transforms, 4)) * (values + 2500)

    def starts(self) -> Iterator[np.ndarray]:
        """By the trapezoid rule in time, on the longest waves and on all, at rest and co-moving."""
        prompt, space, columns = self.prompt, self.prompt.space, np.arange(len(self.terms))
        yield np.zeros(len(columns))
        changes = space.power(prompt.signal * (prompt.outputs - prompt.inputs)).mean(axis=(0, 1))
        usual = (changes * space.squares).sum() / (changes.sum() + 1e-300) + 1e-9
        is_fast = np.abs(prompt.drift).max() * np.sqrt(usual) > 0.3
        for drift in [0 * prompt.drift, prompt.drift][: 1 + is_fast]:
            moving = np.zeros(len(columns))
            for axis, own in np.ndindex(len(drift), len(prompt.change)):
                place = self.terms.index(Term("xy"[axis], (own,), channel=own))
                moving[place] = -drift[axis] / (self.units[place] or np.inf)
            before, after = prompt.moving_with(drift)
            rates = self.stepper.rates(before, prompt.clock)
            rates += self.stepper.rates(after, prompt.clock + 1)
            for reach in (1, 16):
                weights = np.exp(-space.squares / (reach * usual))
                matrix = space.values(weights * rates).reshape(len(columns), -1).T * self.units / 2
                values = space.values(weights * (after - before)).ravel() + matrix @ moving
                yield self.solved(matrix, values, moving, columns, 1e-5 * changes.max())[0].mean

    def forced(self, residuals: np.ndarray, may_vary: bool) -> "Smooth":
        """With a forcing in each of the modes where these residuals are greatest."""
        space, found = self.prompt.space, []
        steady, varying = (10, 4) if len(space.lines) == 1 else (4, 1)
        functions = min(max(self.prompt.clock.max() - 1, 1), TIME_FUNCTIONS) if may_vary else 1
        # Where the modes hold both k and −k, one of them stands for the two.
        is_mirror = (space.wavenumbers[-1] == 0) & (space.wavenumbers[0] < 0)
        power = space.power(residuals).mean(axis=0) * (space.squares > 0) * ~is_mirror
        for rank, place in enumerate(np.argsort(-power, axis=None)[:steady]):
            channel, mode = divmod(int(place), space.squares.size)
            parts = range(1 + bool(space.periodic)), range(functions if rank < varying else 1)
            found += [Term("", (mode, *each), "forcing", channel) for each in product(*parts)]
        return Smooth(self.prompt, self.prior, found)

    def runner(self, coefficients: np.ndarray, grid: Space, tolerance: float) -> Runner:
        return Refining(self.stepper, coefficients * self.units, grid, tolerance)
